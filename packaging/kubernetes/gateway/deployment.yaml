apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir
  labels: {app.kubernetes.io/name: weir}
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: weir}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60 # more than preStop and --drain together
      securityContext:
        runAsUser: 61080
        runAsGroup: 61080
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: weir}
      containers:
        - name: weir
          image: weir
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --policy=/etc/weir/policy.yaml
            - --listen=:3128
            - --metrics=:9464
            - --control=/run/weir/control.sock
            - --state=/run/weir/state
            - --drain=45s
          ports:
            - {name: proxy, containerPort: 3128}
            - {name: metrics, containerPort: 9464}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          lifecycle:
            # New connections keep coming until every node has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: policy, mountPath: /etc/weir, readOnly: true}
            - {name: issuer, mountPath: /etc/weir-issuer, readOnly: true}
            - {name: run, mountPath: /run/weir}
      volumes:
        - name: policy
          configMap: {name: weir-gateway}
        - name: issuer
          configMap: {name: weir-issuer}
        - name: run
          emptyDir: {}
