# ./dev manifests passes this through weir inject into deployment.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: agent
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: agent
          imagePullPolicy: IfNotPresent
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            runAsNonRoot: true
