# --label-pod needs the permission to patch the status of pods, which also allows changing any label or forging a status.
# This confines it to the label and two annotations. Needs Kubernetes 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: leaderexec-label
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
  matchConditions:
    # Every account that inject has made, and those in this list. Put your workloads' own accounts there.
    - name: accounts
      expression: >-
        request.userInfo.username.matches('^system:serviceaccount:[^:]+:leaderexec-') ||
        request.userInfo.username in ['system:serviceaccount:default:gateway']
  variables:
    - name: labelKeys # Add the key of any --label-pod of your own.
      expression: "['leaderexec/role']"
    - name: annotationKeys
      expression: "['leaderexec/labelled-for', 'controller.kubernetes.io/pod-deletion-cost']"
    - {name: labels, expression: "object.metadata.?labels.orValue({})"}
    - {name: oldLabels, expression: "oldObject.metadata.?labels.orValue({})"}
    - {name: annotations, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - message: leaderexec may change only its own label and annotations
      expression: >-
        object.spec == oldObject.spec && object.status == oldObject.status &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        [variables.labels, variables.oldLabels].all(side, side.all(key,
          key in variables.labelKeys || variables.labels[?key] == variables.oldLabels[?key])) &&
        [variables.annotations, variables.oldAnnotations].all(side, side.all(key,
          key in variables.annotationKeys || variables.annotations[?key] == variables.oldAnnotations[?key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: leaderexec-label
spec:
  policyName: leaderexec-label
  validationActions: [Deny]
