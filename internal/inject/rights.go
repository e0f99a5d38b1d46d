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
	defaultAccount = "default"
	tokenDir       = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// tokenVolume is the one that Kubernetes mounts by itself.
const tokenVolume = `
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

const binding = `
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ROLE}
subjects:
  - {kind: ServiceAccount, name: ACCOUNT}
`

type account struct {
	AutomountServiceAccountToken *bool
	ImagePullSecrets             []named
}

// accountInInput returns nil if it is not there.
func (in *injection) accountInInput(name string) (*account, error) {
	for _, o := range in.beside("", "ServiceAccount") {
		if o.Name() == name {
			return documents.Read[*account](o.Root)
		}
	}
	return nil, nil
}

func (in *injection) grantRights(ctx context.Context) error {
	name := cmp.Or(in.pod.ServiceAccountName, in.pod.ServiceAccount, defaultAccount)
	own, err := in.accountInInput(name)
	if err == nil && name == defaultAccount {
		name, own = in.ownName(), cmp.Or(own, in.defaultInCluster(ctx, own))
		err = in.makeAccount(own)
	}
	if err != nil {
		return err
	}
	// An account that is not in the input may have its token turned off.
	mounted := own != nil && *cmp.Or(own.AutomountServiceAccountToken, new(true))
	mounted = *cmp.Or(in.pod.AutomountServiceAccountToken, &mounted)
	if !mounted && !slices.ContainsFunc(in.container.VolumeMounts, func(m mount) bool { return strings.TrimSuffix(m.MountPath, "/") == tokenDir }) {
		item := documents.Template("{name: leaderexec-token, mountPath: DIR, readOnly: true}", documents.Fill{"DIR": documents.From(tokenDir)})
		if err := cmp.Or(in.add(in.podPath.To("volumes"), documents.Template(tokenVolume, nil)), in.add(in.containerPath.To("volumeMounts"), item)); err != nil {
			return err
		}
		in.report("container %s gets the token of ServiceAccount/%s", in.container.Name, name)
	}
	return in.makeRole(name)
}

// defaultInCluster finds the pull secrets that the pods have had. The rest must not depend on whether the cluster answers.
func (in *injection) defaultInCluster(ctx context.Context, inInput *account) *account {
	found := new(account)
	if inInput != nil || len(in.pod.ImagePullSecrets) > 0 {
		return found // A pod with pull secrets of its own gets none from its account.
	}
	switch {
	case in.earlier.Version != 0:
		for _, name := range in.earlier.PullSecrets {
			found.ImagePullSecrets = append(found.ImagePullSecrets, named{name})
		}
		return found
	case !in.AssumeWrapped:
		if live, err := get[account](ctx, in, Query{Version: "v1", Resource: "serviceaccounts", Name: defaultAccount}); err == nil {
			found.ImagePullSecrets = live.ImagePullSecrets
			return found
		}
	}
	in.warn("the default account could not be looked up; if it has imagePullSecrets, give them to the pod, which now has another account")
	return found
}

// makeAccount keeps the rights from every other pod that runs as default.
func (in *injection) makeAccount(like *account) error {
	for _, o := range slices.Concat(in.beside(rbacGroup, "RoleBinding"), in.beside(rbacGroup, "ClusterRoleBinding")) {
		if subject := documents.Get(o.Root, "subjects", defaultAccount); documents.Text(subject, "kind") == "ServiceAccount" {
			return fmt.Errorf("%s gives rights to the default account, which the pod must leave; give both a service account of their own", o)
		}
	}
	body := documents.Template("{}", nil)
	for _, secret := range slices.Backward(like.ImagePullSecrets) {
		in.record.PullSecrets = slices.Insert(in.record.PullSecrets, 0, secret.Name)
		documents.Prepend(body, documents.Path{"imagePullSecrets"}, documents.From(secret))
	}
	if like.AutomountServiceAccountToken != nil {
		documents.Set(body, documents.Path{"automountServiceAccountToken"}, documents.From(*like.AutomountServiceAccountToken))
	}
	// The server copies the first field to the second, and back. So only with both does applying the plain manifest undo this.
	in.set(in.podPath.To("serviceAccountName"), documents.From(in.ownName()))
	in.set(in.podPath.To("serviceAccount"), documents.From(in.ownName()))
	in.report("its pods run as the new ServiceAccount/%s, without any rights or cloud identity of the default account", in.ownName())
	return in.make("v1", "ServiceAccount", body)
}

const rbacGroup = "rbac.authorization.k8s.io"

func (in *injection) makeRole(account string) error {
	type rule struct {
		Groups    []string `yaml:"apiGroups,flow"`
		Resources []string `yaml:"resources,flow"`
		Names     []string `yaml:"resourceNames,omitempty,flow"`
		Verbs     []string `yaml:"verbs,flow"`
	}
	var rules []rule
	for _, r := range manifest.Rules(in.final, in.final.Elector().Uses()) {
		rules = append(rules, rule{r.APIGroups, r.Resources, r.ResourceNames, r.Verbs})
		objects := r.Resources[0]
		if r.ResourceNames != nil {
			objects = "Lease " + strings.Join(r.ResourceNames, ", ")
		} else if r.Resources[0] == "pods" {
			objects += " of the whole namespace, which allows changing their images unless an admission policy confines it"
		}
		in.report("Role/%s lets ServiceAccount/%s %s %s", in.ownName(), account, strings.Join(r.Verbs, ", "), objects)
	}
	return cmp.Or(
		in.make(rbacGroup+"/v1", "Role", documents.From(map[string][]rule{"rules": rules})),
		in.make(rbacGroup+"/v1", "RoleBinding", documents.Template(binding, documents.Fill{"ROLE": documents.From(in.ownName()), "ACCOUNT": documents.From(account)})),
	)
}
