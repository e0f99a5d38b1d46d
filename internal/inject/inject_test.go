package inject

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"leaderexec/internal/documents"
)

// Each case also checks that a second run changes nothing, and that --remove restores the input.
func TestWhatIsCarriedOver(t *testing.T) {
	const port = "ports: [{name: http, containerPort: 80}], "
	for name, c := range map[string]struct {
		plain
		flags string
		want  []string
	}{
		"ENTRYPOINT and CMD": {
			want: []string{
				"--stop-signal=QUIT",
				"--, start]",
				"args: [serve, $$(X)]",
				"--lease=web",
				"--ride-out=auto",
				"pod-template-hash",
				"!replicas",
				"!strategy",
				"!label-pod",
			},
		},
		"args alone": {
			plain: plain{container: "args: [own, $(Y)]"},
			want:  []string{"args: [own, $(Y)]", "--, start]", "!serve"},
		},
		"a command": {
			plain: plain{container: "command: [own, $(Y)]"},
			want:  []string{"--stop-signal=QUIT", "--, own, $(Y)]", "!serve", "!start]"},
		},
		"a startupProbe that says more": {
			plain: plain{
				container: "livenessProbe: {exec: {command: [alive]}}, startupProbe: {exec: {command: [up]}}",
			},
			want: []string{`--ready-cmd=["up"]`},
		},
		"only CMD": {
			plain: plain{container: "image: shell"},
			want:  []string{"--]", "args: [sh]"},
		},
		"no registry needed": {
			plain: plain{container: "image: private, command: [own], lifecycle: {stopSignal: SIGUSR1}"},
			want:  []string{"--stop-signal=USR1"},
		},
		"--entrypoint": {
			plain: plain{container: "image: private, args: [a]"},
			flags: `--entrypoint={"Entrypoint":["e"],"Cmd":["c"],"StopSignal":"SIGINT"}`,
			want:  []string{"--, e]", "args: [a]", "=INT"},
		},
		"probes": {
			plain: plain{
				container: port + "livenessProbe: {httpGet: {port: http, path: ok, scheme: HTTPS}, " +
					"periodSeconds: 5, failureThreshold: 6, initialDelaySeconds: 7}, " +
					"startupProbe: {tcpSocket: {port: 80}, failureThreshold: 30}, " +
					"readinessProbe: {exec: {command: [test, a<b]}}",
			},
			want: []string{
				"--health-url=https://$(LEADEREXEC_POD_IP):80/ok",
				"--health-interval=5s",
				"--health-retries=6",
				"--health-start-period=337s",
				`--ready-cmd=["test","a<b"]`,
				"status.podIP",
				"startupProbe: null",
			},
		},
		"a slow probe": {
			plain: plain{container: "readinessProbe: {tcpSocket: {host: db, port: '80'}, timeoutSeconds: 40}"},
			want:  []string{"--ready-url=tcp://db:80", "--health-interval=40s"},
		},
		"only a startupProbe": {
			plain: plain{container: "startupProbe: {tcpSocket: {port: 80}}"},
			want:  []string{"--ready-url=", "!--health"},
		},
		"a flag in its place": {
			plain: plain{container: "livenessProbe: {grpc: {port: 80}}"},
			flags: "--health-cmd=check --listen=:81",
			want:  []string{"--health-cmd=check", "grpc: null", "containerPort: 81"},
		},
		"gRPC probes": {
			plain: plain{container: "livenessProbe: {grpc: {port: 9}}, readinessProbe: {grpc: {port: 9, service: a/$b}}"},
			want:  []string{"--health-url=grpc://$(LEADEREXEC_POD_IP):9,", "--ready-url=grpc://$(LEADEREXEC_POD_IP):9/a%2F%24b"},
		},
		"headers": {
			plain: plain{
				container: "readinessProbe: {httpGet: {port: 1, httpHeaders: [{name: Host, value: a}, {name: X, value: $(Y)}]}}",
			},
			want: []string{"--ready-header=Host: a, --ready-header=X: $$(Y)"},
		},
		"the user's headers": {
			plain: plain{container: "livenessProbe: {httpGet: {port: 1, httpHeaders: [{name: Host, value: a}]}}"},
			flags: "--health-header=A:1 --health-header=B:2",
			want:  []string{"--health-header=A:1, --health-header=B:2", "!Host: a"},
		},
		"the timing of a readinessProbe": {
			plain: plain{container: "readinessProbe: {tcpSocket: {port: 1}, initialDelaySeconds: 45}"},
			want:  []string{"--ready-interval=10s", "--ready-retries=3", "--health-start-period=75s"},
		},
		"no seccomp profile": {want: []string{"!seccompProfile"}},
		"a seccomp profile": {
			plain: plain{container: "securityContext: {seccompProfile: {type: RuntimeDefault}}"},
			want:  []string{"capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}"},
		},
		"a mesh": {
			flags: "--listen=:81",
			want:  []string{`istio.io/excludeInboundPorts: "81"`, `istio.io/excludeOutboundPorts: "81"`},
		},
		"a sidecar with a probe": {
			plain: plain{
				spec:   "replicas: 2",
				pod:    "initContainers: [{name: proxy, restartPolicy: Always, readinessProbe: {tcpSocket: {port: 1}}}]",
				others: webService,
			},
			want: []string{"leaderexec/role: leader", "!publishNotReadyAddresses"},
		},
		"a safe search": {
			plain: plain{
				container: "livenessProbe: {exec: {command: [pgrep, -f, '[c]elery']}}, " +
					"readinessProbe: {exec: {command: [pgrep, nginx]}}",
			},
			want: []string{"[c]elery"},
		},
		"a Lease of its own": {
			plain: plain{others: leaseRole("[web]")},
			flags: "--lease=wrapper",
			want:  []string{"--lease=wrapper"},
		},
		"our port is taken": {
			plain: plain{container: "ports: [{containerPort: 29090}]"},
			want:  []string{"--listen=:29091"},
		},
		"the grace period": {
			plain: plain{pod: "terminationGracePeriodSeconds: 600"},
			want:  []string{"--kill-after=600s", "GracePeriodSeconds: 605"},
		},
		"a preStop sleep": {
			plain: plain{container: "lifecycle: {preStop: {sleep: {seconds: 20}}}"},
			want:  []string{"--stop-delay=20s", "--kill-after=40s", "lifecycle: null"},
		},
		"a preStop hook": {
			plain: plain{
				pod:       "terminationGracePeriodSeconds: 60",
				container: "lifecycle: {preStop: {exec: {command: [sh, -c, kill $(cat pid)]}}}",
			},
			want: []string{
				`--on-stopping=["sh","-c","kill $$(cat pid)"]`,
				"--hook-timeout=60s",
				"--kill-after=120s",
				"GracePeriodSeconds: 125",
			},
		},
		"resources": {
			plain: plain{
				container: "resources: {requests: {cpu: 1, memory: 1Gi}, " +
					"limits: {cpu: 1, memory: 1Gi, example.com/gpu: 1}}",
			},
			want: []string{
				`resources: {requests: {cpu: "1", memory: 1056Mi}, limits: {cpu: "1", memory: 1056Mi}}`,
				"memory: 1056Mi, example.com/gpu: 1",
			},
		},
		"root": {
			plain: plain{pod: "securityContext: {runAsUser: 0}"},
			want:  []string{"!runAsNonRoot"},
		},
		"a KUBECONFIG": {
			plain: plain{container: "env: [{name: KUBECONFIG, value: x}]"},
			want:  []string{"--kubeconfig=/dev/null"},
		},
		"the default account": {
			want: []string{"serviceAccountName: leaderexec-web", "!name: default", "!leaderexec-token"},
		},
		"an account": {
			plain: plain{pod: "serviceAccountName: other", others: other("v1", "ServiceAccount", "")},
			want:  []string{"{kind: ServiceAccount, name: other}", "!leaderexec-token"},
		},
		"one with no token": {
			plain: plain{
				pod:    "serviceAccountName: other",
				others: other("v1", "ServiceAccount", "automountServiceAccountToken: no"),
			},
			want: []string{"leaderexec-token"},
		},
		"one that is unknown": {
			plain: plain{pod: "serviceAccountName: other"},
			want:  []string{"leaderexec-token"},
		},
		"a Service, rolling": {
			plain: plain{others: webService},
			want: []string{
				"spec: {selector: {app: web}}",
				"--label-pod=leaderexec/role=leader",
				"path: /serving",
				"--revision=$(LEADEREXEC_POD_NAME)",
				"--pod-template=$(",
				"resources: [pods], verbs: [list]",
				"resources: [pods/status], verbs: [patch]",
				"!publishNotReadyAddresses",
			},
		},
		"a Service, recreating": {
			plain: plain{spec: "strategy: {type: Recreate}", others: webService},
			want:  []string{"{app: web, leaderexec/role: leader}", "path: /readyz", "!minReady"},
		},
		"a Service, two pods": {
			plain: plain{spec: "replicas: 2", others: webService},
			flags: "--label-pod=role=boss",
			want:  []string{"{app: web, role: boss}", "path: /readyz"},
		},
		"other Services": {
			plain: plain{
				others: headlessService +
					other("v1", "Service", "spec: {selector: {app: db}}") +
					other("v1", "Service", "spec: {}"),
			},
			want: []string{"!leaderexec/role", "!patch"},
		},
		"standbys": {
			plain: plain{spec: "replicas: 1, strategy: {type: Recreate}", others: webService},
			flags: "--replicas=1",
			want: []string{
				"maxSurge: 1",
				"PodDisruptionBudget",
				"topologyKey: topology.kubernetes.io/zone",
				"podAntiAffinity",
				"publishNotReadyAddresses: true",
				"minReadySeconds: 20",
				"leaderexec/role: leader}",
			},
		},
		"a budget of its own": {
			plain: plain{
				spec:   "replicas: 1",
				others: other("policy/v1", "PodDisruptionBudget", "spec: {selector: {}}"),
			},
			flags: "--replicas=1",
			want:  []string{"!AlwaysAllow"},
		},
		"an ingress policy": {
			plain: plain{others: policy("podSelector: {}")},
			want:  []string{"policyTypes: [Ingress]", "ports: [{port: leaderexec}]", "!egress"},
		},
		"an egress policy": {
			plain: plain{others: policy("policyTypes: [Egress], egress: [{ports: [{port: 443}]}]")},
			want:  []string{"egress: [{to: [{podSelector", "!ingress"},
		},
		"another's policy": {
			plain: plain{others: policy("podSelector: {matchLabels: {app: db}}, policyTypes: [Egress]")},
			want:  []string{"!port: leaderexec}]"},
		},
		"a StatefulSet": {
			plain: plain{kind: "StatefulSet"},
			want:  []string{"controller-revision-hash", "leaderexec-web-statefulset"},
		},
		"a Job": {
			plain: plain{kind: "Job", container: "livenessProbe: {exec: {command: [ok]}}", others: webService},
			want: []string{
				"--health-cmd",
				"livenessProbe: null",
				"!readinessProbe",
				"!--listen",
				"!--revision",
				"!label-pod",
			},
		},
		"a priority": {
			flags: "--priority=2 --ride-out=0",
			want:  []string{"--rejoin", "!--revision", "--ride-out=0,", "!--ride-out=auto"},
		},
		"a schedule": {
			flags: "--schedule=1h -q",
			want:  []string{"--schedule=1h", "--quiet", "!--rejoin", "!--revision"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wrapped := mustRun(t, c.String(), c.flags)
			for _, want := range c.want {
				expectText(t, flat(wrapped), want)
			}
			for _, flags := range []string{"", c.flags} {
				if again := mustRun(t, wrapped, flags); again != wrapped {
					t.Errorf("it printed\n%s\nand then\n%s", wrapped, again)
				}
			}
			undone := mustRun(t, wrapped, "--remove")
			if !slices.EqualFunc(objects(undone), objects(c.String()), documents.Same) {
				t.Errorf("--remove left\n%s", undone)
			}
		})
	}
}

func TestWhatIsRefused(t *testing.T) {
	const standbys = "--replicas=3"
	claim := plain{
		pod:    "volumes: [{name: v, persistentVolumeClaim: {claimName: other}}]",
		others: other("v1", "PersistentVolumeClaim", "spec: {accessModes: [ReadWriteOnce]}"),
	}
	second := other("apps/v1", "Deployment", "spec: {template: {metadata: {labels: {app: web}}}}")
	for _, c := range []struct {
		plain
		flags, want string
	}{
		{plain{container: "livenessProbe: {periodSeconds: 1}"}, "", "add one; or give --health-url or --health-cmd"},
		{plain{container: "lifecycle: {preStop: {httpGet: {port: 1, httpHeaders: [{name: Host}]}}}"}, "", "httpHeaders"},
		{plain{pod: "initContainers: [{name: migrate, image: web}]"}, "--once=v1", "one of: web, migrate"},
		{plain{}, "--workload=job/migrate", "Helm 3 shows no hooks"},
		{
			plain{others: other("argoproj.io/v1alpha1", "Rollout", "spec: {workloadRef: {kind: Deployment, name: web}}")},
			"",
			"Rollout/other creates its pods through workloadRef",
		},
		{plain{others: "---\n" + plain{kind: "Job"}.String()}, "--workload=deploy/web --workload=job/web", "share its Lease"},
		{plain{container: "readinessProbe: {httpGet: {port: http}}"}, "", `the port "http"`},
		{plain{container: "lifecycle: {postStart: {exec: {command: [x]}}}"}, "", "postStart"},
		{
			plain{container: "livenessProbe: {exec: {command: [pgrep, -f, secret]}}"},
			"",
			"searches command lines",
		},
		{
			plain{
				container: "lifecycle: {preStop: {exec: {command: [sh, -c, 'pkill -TERM -f secret; sleep 1']}}}",
			},
			"",
			"searches command lines",
		},
		{plain{others: leaseRole("[web]")}, "", "ClusterRole/other has permissions for Lease web"},
		{plain{}, "--image=web", "the program's image"},
		{plain{kind: "StatefulSet", spec: "replicas: 3, volumeClaimTemplates: [{}]"}, "", "other data"},
		{plain{container: "image: s6"}, "", "PID 1"},
		{plain{container: "image: bare"}, "", "no ENTRYPOINT or CMD"},
		{plain{container: "image: private"}, "", "no registry. To skip the lookup, give --entrypoint"},
		{plain{container: "image: private, command: [x]"}, "", "To skip the lookup, give --stop-signal"},
		{plain{}, `--entrypoint=["a"]`, "needs --stop-signal"},
		{plain{}, `--entrypoint=secret --stop-signal=1`, "not JSON"},
		{plain{container: "args: [x]"}, `--entrypoint=["a","b"] --stop-signal=1`, "args replace CMD"},
		{plain{container: "command: [/bin/leaderexec, x]"}, "", "by hand"},
		{plain{container: "command: x"}, "", "wrong type"},
		{plain{container: "volumeMounts: [{name: v, mountPath: /opt/leaderexec}]"}, "", "/opt/leaderexec"},
		{plain{container: "resources: {limits: {memory: lots}}"}, "", "not a quantity"},
		{plain{pod: "volumes: [{name: leaderexec}]"}, "", "volumes already has the name leaderexec"},
		{plain{pod: "os: {name: windows}"}, "", "Windows"},
		{plain{}, "--listen=localhost:80", "the kubelet must reach"},
		{plain{}, "--container=db", "one of: web"},
		{plain{}, "--workload=sts/web", "0 workloads match"},
		{
			plain{others: second},
			"",
			"2 workloads match; name one with --workload KIND/NAME, and check --namespace. " +
				"The input has: Deployment/web, Deployment/other",
		},
		{
			plain{others: second + webService},
			"--workload=Deploy/WEB",
			"reaches the pods of Deployment/other too",
		},
		{plain{others: webService}, "--label-pod=app=boss", "a key that the pods do not have"},
		{
			plain{
				others: other(rbacGroup+"/v1", "RoleBinding", "subjects: [{kind: ServiceAccount, name: default}]"),
			},
			"",
			"gives permissions to the default account",
		},
		{plain{others: policy("egress: [{ports: [{port: 53}]}]")}, "", "blocks its pods from reaching the API server"},
		{plain{kind: "DaemonSet"}, standbys, "has no replicas"},
		{claim, standbys, "claim other is ReadWriteOnce"},
		{plain{kind: "StatefulSet", spec: "volumeClaimTemplates: [{}]"}, standbys, "other data"},
		{plain{container: "ports: [{containerPort: 1, hostPort: 1}]"}, standbys, "hostPort"},
		{plain{pod: "hostNetwork: true"}, standbys, "hostNetwork"},
		{plain{others: webAutoscaler}, standbys, "sets its replicas"},
	} {
		_, _, err := run(c.String(), c.flags)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestWhatIsWarnedOf(t *testing.T) {
	const recreating = "strategy: {type: Recreate}"
	const httpReadiness = "readinessProbe: {httpGet: {port: 80, path: /ready}}"
	ingress := func(class string) string {
		return other(networkingGroup+"/v1", "Ingress",
			"spec: {ingressClassName: '"+class+"', rules: [{http: {paths: [{backend: {service: {name: other}}}]}}]}")
	}
	for _, c := range []struct {
		input plain
		want  string
	}{
		{plain{spec: recreating}, ""},
		{plain{spec: recreating, others: webAutoscaler}, "can only add standbys"},
		{
			plain{
				spec: recreating,
				container: "livenessProbe: {tcpSocket: {port: 1}}, " +
					"readinessProbe: {tcpSocket: {port: 1}, timeoutSeconds: 60}",
			},
			"every 60 s",
		},
		{plain{spec: recreating, others: leaseRole("[mine]"), container: "args: [--leader-elect=false]"}, ""},
		{plain{spec: recreating, others: leaseRole("[]")}, "elects a leader itself"},
		{plain{spec: recreating, container: "args: [--leader-elect]"}, "elects a leader itself"},
		{plain{spec: recreating + ", replicas: 2"}, "only one of its 2 replicas"},
		{plain{spec: recreating, container: "readinessProbe: {exec: {command: [ping]}}"}, ""},
		{plain{spec: recreating, container: "readinessProbe: {tcpSocket: {port: 1}, successThreshold: 2}"}, "successThreshold"},
		{plain{spec: recreating, container: httpReadiness, others: webService + ingress("")}, "a BackendConfig"},
		{plain{spec: recreating, container: httpReadiness, others: webService + ingress("nginx")}, ""},
		{plain{spec: recreating, others: headlessService}, "headless"},
	} {
		c.input.pod = "serviceAccountName: other"
		_, result, err := run(c.input.String(), "")
		said := strings.Join(result.Warnings, "\n")
		if err != nil || !strings.Contains(said, c.want) || (c.want == "" && said != "") {
			t.Errorf("got %q and %v, want %q", said, err, c.want)
		}
	}
	_, result, _ := run(mustRun(t, plain{}.String(), ""), "--remove")
	expectText(t, strings.Join(result.Warnings, "\n"), "while the leader still works")
}

func TestALaterRunKeepsFlagsAndEdits(t *testing.T) {
	wrapped := mustRun(t, plain{container: "resources: {limits: {memory: 1Gi}}"}.String(), "--lease=mine --events")
	edited := strings.NewReplacer(
		"--events,", "--events, --grace=3s,",
		"args: [serve, $$(X)]", "args: [own]",
	).Replace(wrapped)
	again := flat(mustRun(t, edited, "--replicas=3 --events=false"))
	for _, want := range []string{"--lease=mine", "--events=false", "--grace=3s", "args: [own]", "replicas: 3"} {
		if !strings.Contains(again, want) || strings.Contains(again, "[events]") {
			t.Errorf("want %s in\n%s", want, again)
		}
	}
	if _, _, err := run(wrapped, "--lease=new"); err == nil || !strings.Contains(err.Error(), "--lease mine,new") {
		t.Errorf("another Lease: %v", err)
	}
	mustRun(t, mustRun(t, wrapped, "--lease=mine,new"), "--lease=new")
	_, _, err := run(strings.Replace(wrapped, "v: 2", "v: 3", 1), "")
	if err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("a later record: %v", err)
	}
}

func TestNoArgumentIsReported(t *testing.T) {
	input := plain{container: "command: [run, secret], livenessProbe: {exec: {command: [secret]}}, " +
		"lifecycle: {preStop: {httpGet: {port: 1, path: secret}}}"}
	_, result, err := run(input.String(), "--on-stopped=secret")
	if err != nil {
		t.Fatal(err)
	}
	said := strings.Join(slices.Concat(result.Changes, result.Warnings), "\n")
	expectText(t, said, "get, watch, create, update Lease web")
	expectText(t, said, "!secret")
}

func TestAComponentOverwritesOnlyItself(t *testing.T) {
	stream, result, err := runAgainst(nil, plain{}.String(), "--assume-wrapped")
	if err != nil {
		t.Fatal(err)
	}
	parent := t.TempDir()
	dir := filepath.Join(parent, "component")
	for range 2 {
		if err := result.WriteComponent(stream, dir); err != nil {
			t.Fatal(err)
		}
	}
	kustomization, err := os.ReadFile(filepath.Join(dir, kustomizationFile))
	if err != nil {
		t.Fatal(err)
	}
	expectText(t, string(kustomization), "path: /spec/template/spec/containers/0/image")
	expectText(t, fmt.Sprint(result.WriteComponent(stream, parent)), "files that inject did not make")
}

func TestAValueKeepsItsFinalEqualsSign(t *testing.T) {
	input := plain{container: "livenessProbe: {httpGet: {port: 80, path: '/health?key=YQ=='}}"}
	expectText(t, mustRun(t, input.String(), ""), ":80/health?key=YQ==")
}

func TestAnEmptyRecordCountsAsNone(t *testing.T) {
	metadata := "metadata: {name: web, annotations: {" + recordAnnotation + ": ''}}"
	input := strings.Replace(plain{}.String(), "metadata: {name: web}", metadata, 1)
	expectText(t, mustRun(t, input, ""), "container: web")
}

func TestAClaimWithoutAccessModesIsUnknown(t *testing.T) {
	input := plain{
		pod:    "volumes: [{name: v, persistentVolumeClaim: {claimName: other}}]",
		others: other("v1", "PersistentVolumeClaim", "spec: {accessModes: []}"),
	}
	_, result, err := run(input.String(), "--replicas=2")
	expectText(t, fmt.Sprint(err, result.Warnings), "unless it is ReadWriteMany")
}

func TestAFixedRideOutIsUpgradedOnlyWithTheImage(t *testing.T) {
	byLastRelease := strings.NewReplacer("--ride-out=auto", "--ride-out=5m", "v: 2", "v: 1").Replace(mustRun(t, plain{}.String(), ""))
	if again := mustRun(t, byLastRelease, ""); again != byLastRelease {
		t.Errorf("with the same image, it printed\n%s", again)
	}
	withOldImage := strings.Replace(byLastRelease, "image: ours", "image: old", 1)
	upgraded := mustRun(t, withOldImage, "")
	expectText(t, upgraded, "--ride-out=auto")
	expectText(t, upgraded, "!--ride-out=5m")

	usersOwn := strings.Replace(mustRun(t, plain{}.String(), "--ride-out=5m"), "image: ours", "image: old", 1)
	expectText(t, mustRun(t, usersOwn, ""), "!--ride-out=auto")
}

func TestTheObjectsOfAHookAreHooksThatComeFirst(t *testing.T) {
	for annotations, want := range map[string]string{
		"helm.sh/hook: pre-install":                                      `helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"}`,
		`helm.sh/hook: pre-upgrade, helm.sh/hook-weight: "-5"`:           `helm.sh/hook-weight: "-6"}`,
		"argocd.argoproj.io/hook: PreSync":                               `argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "-1"}`,
		`argocd.argoproj.io/sync-wave: "-2"`:                             `keep, argocd.argoproj.io/sync-wave: "-3"}`,
		"helm.sh/hook: test, helm.sh/hook-delete-policy: hook-succeeded": `helm.sh/hook: test, helm.sh/hook-weight: "-1"}`,
	} {
		metadata := "metadata: {generateName: migrate-, annotations: {" + annotations + "}}"
		input := strings.Replace(plain{kind: "Job"}.String(), "metadata: {name: web}", metadata, 1)
		wrapped := flat(mustRun(t, input, "--workload=job/migrate-"))
		expectText(t, wrapped, "--lease=migrate,")
		if strings.Count(wrapped, want) != 3 {
			t.Errorf("want %s on the account, the Role and its binding in\n%s", want, wrapped)
		}
	}
}

func TestSeveralWorkloadsAreWrapped(t *testing.T) {
	job := strings.ReplaceAll(plain{kind: "Job"}.String(), "name: web", "name: migrate")
	input := plain{spec: "replicas: 1"}.String() + "---\n" + job
	const both = "--workload=web --workload=job/migrate --workload=deploy/web --container=web "
	wrapped := mustRun(t, input, both+"--replicas=1")
	for _, want := range []string{"--lease=web,", "--lease=migrate,", "PodDisruptionBudget", "name: leaderexec-migrate-job"} {
		expectText(t, flat(wrapped), want)
	}
	if again := mustRun(t, wrapped, both); again != wrapped {
		t.Errorf("it printed\n%s\nand then\n%s", wrapped, again)
	}
	if undone := mustRun(t, wrapped, both+"--remove"); !slices.EqualFunc(objects(undone), objects(input), documents.Same) {
		t.Errorf("--remove left\n%s", undone)
	}
}
