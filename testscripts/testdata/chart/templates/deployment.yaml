apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 1 # Two would corrupt the data.
  strategy:
    type: {{ .Values.strategy }}
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .Release.Name }}
      annotations:
        release: {{ .Values.release | quote }}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: web
          image: {{ .Values.image | quote }}
          args:
            {{- toYaml .Values.args | nindent 12 }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 3
          readinessProbe:
            tcpSocket:
              port: {{ .Values.readinessPort }}
            periodSeconds: 1
          lifecycle:
            preStop:
              exec:
                command: [sh, -c, 'echo "$(echo $HOSTNAME)" >>/evidence/drained']
          securityContext: &restricted
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /evidence
            - name: tmp
              mountPath: /tmp
        # It answers with its pod's name, on a standby too, and so shows where the Service sends requests.
        - name: beacon
          image: {{ .Values.image | quote }}
          command: [sh, -c, 'trap exit QUIT; witness -for=1h -listen=:8081 /tmp "$HOSTNAME" & wait']
          securityContext: *restricted
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: evidence
        - name: tmp
          emptyDir: {}
