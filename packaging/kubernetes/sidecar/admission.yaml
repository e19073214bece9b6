# Refuses a pod with the label weir-sidecar in which some container could get around the capture,
# a debug container included.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: weir-sidecar
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: weir-sidecar, operator: Exists}]
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  variables:
    - name: first
      expression: object.spec.?initContainers.orValue([])
    - name: captured
      expression: >-
        variables.first.filter(c, !(c.name in ['capture', 'weir'])).map(c, dyn(c))
        + object.spec.containers.map(c, dyn(c))
        + object.spec.?ephemeralContainers.orValue([]).map(c, dyn(c))
    - name: podUser
      expression: object.spec.?securityContext.?runAsUser.orValue(0)
  validations:
    - expression: >-
        size(variables.first) >= 2 && variables.first[0].name == 'capture' && variables.first[1].name == 'weir'
        && variables.first[0].?args.orValue([]) == ['netns', 'capture', '--gate-uid', '61080']
      message: the first two init containers must be capture, with --gate-uid 61080, and weir
    - expression: >-
        variables.captured.all(c, !(c.?securityContext.?runAsUser.orValue(variables.podUser) in [0, 61080]))
      message: every other container needs a runAsUser that is neither 0 nor the gate's 61080
    - expression: >-
        variables.captured.all(c, c.?securityContext.?allowPrivilegeEscalation.orValue(true) == false
        && c.?securityContext.?privileged.orValue(false) == false)
      message: "every other container needs allowPrivilegeEscalation: false"
    - expression: >-
        variables.captured.all(c, 'ALL' in c.?securityContext.?capabilities.?drop.orValue([])
        && size(c.?securityContext.?capabilities.?add.orValue([])) == 0)
      message: every other container must drop ALL capabilities and add none
    - expression: >-
        variables.captured.all(c, c.?volumeMounts.orValue([]).all(m, !m.name.startsWith('weir-')))
      message: volumes named weir-* are the gate's alone
    - expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false)
        && object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))
      message: the pod may not use the node's network, processes or files
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: weir-sidecar
spec:
  policyName: weir-sidecar
  validationActions: [Deny]
