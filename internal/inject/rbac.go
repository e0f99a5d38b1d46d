package inject

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"leaderexec/internal/documents"
	"leaderexec/internal/manifest"
)

const (
	rbacGroup      = "rbac.authorization.k8s.io"
	defaultAccount = "default"
	tokenDir       = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// tokenVolumeTemplate is the same as the volume that Kubernetes mounts automatically.
const tokenVolumeTemplate = `
name: leaderexec-token
projected:
  sources:
    - serviceAccountToken: {path: token, expirationSeconds: 3607}
    - configMap:
        name: kube-root-ca.crt
        items: [{key: ca.crt, path: ca.crt}]
    - downwardAPI:
        items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
`

const tokenMountTemplate = "{name: leaderexec-token, mountPath: " + tokenDir + ", readOnly: true}"

const roleBindingTemplate = `
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ROLE}
subjects:
  - {kind: ServiceAccount, name: ACCOUNT}
`

// serviceAccount has only the fields that inject reads.
type serviceAccount struct {
	AutomountServiceAccountToken *bool
	ImagePullSecrets             []named
}

// grantPermissions gives the pod a token, and its account the permissions that leaderexec needs.
func (in *injection) grantPermissions(ctx context.Context) error {
	name := cmp.Or(in.pod.ServiceAccountName, in.pod.ServiceAccount, defaultAccount)
	account, err := in.accountInInput(name)
	if err != nil {
		return err
	}

	// Permissions for the default account would go to every other pod that uses it.
	if name == defaultAccount {
		if account == nil {
			account = &serviceAccount{ImagePullSecrets: in.findDefaultPullSecrets(ctx)}
		}
		if err := in.replaceDefaultAccount(account); err != nil {
			return err
		}
		name = in.ownObjectName()
	}

	if !in.hasToken(account) {
		volume := documents.Template(tokenVolumeTemplate, nil)
		if err := in.addVolume(volume, documents.Template(tokenMountTemplate, nil)); err != nil {
			return err
		}
		in.report("container %s gets the token of ServiceAccount/%s", in.container.Name, name)
	}
	return in.addRole(ctx, name)
}

// accountInInput returns nil if the input does not have the named account.
func (in *injection) accountInInput(name string) (*serviceAccount, error) {
	o := in.findObject("", "ServiceAccount", name)
	if o == nil {
		return nil, nil
	}
	return documents.Decode[*serviceAccount](o.Root)
}

// hasToken reports whether the container is sure to have its account's token. account is nil if unknown.
func (in *injection) hasToken(account *serviceAccount) bool {
	isTokenMount := func(m mount) bool { return strings.TrimSuffix(m.MountPath, "/") == tokenDir }
	switch {
	case slices.ContainsFunc(in.container.VolumeMounts, isTokenMount):
		return true
	case in.pod.AutomountServiceAccountToken != nil:
		return *in.pod.AutomountServiceAccountToken
	case account == nil:
		return false // The account may have automounting turned off.
	case account.AutomountServiceAccountToken != nil:
		return *account.AutomountServiceAccountToken
	default:
		return true
	}
}

// findDefaultPullSecrets returns the image pull secrets that the pods have been getting from the
// default account, or warns if it cannot tell. inject copies nothing else from the live account,
// because the rest of the output must not depend on whether the cluster answers.
func (in *injection) findDefaultPullSecrets(ctx context.Context) []named {
	if len(in.pod.ImagePullSecrets) > 0 {
		return nil // A pod with its own pull secrets gets none from its account.
	}
	if in.earlier.exists() {
		var secrets []named
		for _, name := range in.earlier.PullSecrets {
			secrets = append(secrets, named{Name: name})
		}
		return secrets
	}
	if !in.request.AssumeWrapped {
		query := Query{Version: "v1", Resource: "serviceaccounts", Name: defaultAccount}
		live, err := fetch[serviceAccount](ctx, in, query)
		if err == nil {
			return live.ImagePullSecrets
		}
	}
	in.warn("the default account could not be looked up; " +
		"if it has imagePullSecrets, give them to the pod, which now has another account")
	return nil
}

// replaceDefaultAccount moves the pod to a new account, which has the settings of the default one.
func (in *injection) replaceDefaultAccount(settings *serviceAccount) error {
	if binding := in.bindingOfDefaultAccount(); binding != nil {
		return fmt.Errorf("%s gives permissions to the default account, which the pod must leave; "+
			"give both a service account of their own", binding)
	}

	body := documents.Template("{}", nil)
	if len(settings.ImagePullSecrets) > 0 {
		documents.Set(body, documents.Path{"imagePullSecrets"}, documents.From(settings.ImagePullSecrets))
	}
	for _, secret := range settings.ImagePullSecrets {
		in.record.PullSecrets = append(in.record.PullSecrets, secret.Name)
	}
	if automount := settings.AutomountServiceAccountToken; automount != nil {
		documents.Set(body, documents.Path{"automountServiceAccountToken"}, documents.From(*automount))
	}

	// The server copies each of these two fields to the other. Applying the plain manifest again
	// therefore restores the default account only if both were applied, and so both are removed.
	name := in.ownObjectName()
	in.set(in.podPath.To("serviceAccountName"), documents.From(name))
	in.set(in.podPath.To("serviceAccount"), documents.From(name))
	in.report("its pods run as the new ServiceAccount/%s, "+
		"without any permissions or cloud identity of the default account", name)
	return in.addObject("v1", "ServiceAccount", body)
}

// bindingOfDefaultAccount returns a binding in the input that has the default account as a subject,
// or nil.
func (in *injection) bindingOfDefaultAccount() *documents.Object {
	for _, kind := range []string{"RoleBinding", "ClusterRoleBinding"} {
		for _, o := range in.objectsOfKind(rbacGroup, kind) {
			if documents.Text(o.Root, "subjects", defaultAccount, "kind") == "ServiceAccount" {
				return o
			}
		}
	}
	return nil
}

// A roleRule is a rule of the Role that inject writes.
type roleRule struct {
	APIGroups     []string `yaml:"apiGroups,flow"`
	Resources     []string `yaml:"resources,flow"`
	ResourceNames []string `yaml:"resourceNames,omitempty,flow"`
	Verbs         []string `yaml:"verbs,flow"`
}

// describe says what the rule allows, like "get, update Lease web".
func (r roleRule) describe() string {
	objects := r.Resources[0]
	if r.ResourceNames != nil {
		objects = "Lease " + strings.Join(r.ResourceNames, ", ")
	} else if objects == "pods/status" {
		objects += " in the whole namespace, which allows changing any pod's labels and status, but not its spec"
	}
	return strings.Join(r.Verbs, ", ") + " " + objects
}

// addRole adds a Role with the permissions that the final flags need, and binds it to the account.
func (in *injection) addRole(ctx context.Context, accountName string) error {
	roleName := in.ownObjectName()
	var rules []roleRule
	for _, needed := range manifest.Rules(in.finalConfig, in.finalConfig.Requirement().Uses()) {
		rules = append(rules, roleRule{
			APIGroups:     needed.APIGroups,
			Resources:     needed.Resources,
			ResourceNames: needed.ResourceNames,
			Verbs:         needed.Verbs,
		})
	}
	rules = append(rules, in.oldPodsRule(ctx)...)
	for _, rule := range rules {
		in.report("Role/%s lets ServiceAccount/%s %s", roleName, accountName, rule.describe())
	}
	role := documents.From(map[string][]roleRule{"rules": rules})
	if err := in.addObject(rbacGroup+"/v1", "Role", role); err != nil {
		return err
	}
	binding := documents.Template(roleBindingTemplate, documents.Placeholders{
		"ROLE":    documents.From(roleName),
		"ACCOUNT": documents.From(accountName),
	})
	return in.addObject(rbacGroup+"/v1", "RoleBinding", binding)
}
