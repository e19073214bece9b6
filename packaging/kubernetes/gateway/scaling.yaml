# Replicas share nothing: budgets and "weir ctl" act on one, and tokens.revoked on all.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: weir
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: weir}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # A replica that goes takes its long streams with it.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: weir}
