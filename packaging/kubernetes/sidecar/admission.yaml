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
    - name: image
      expression: "'weir'" # kustomization.yaml puts the gate's image between the single quotes
    - name: first
      expression: object.spec.?initContainers.orValue([])
    - name: own
      expression: variables.first.filter(c, c.name in ['capture', 'weir'])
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
    # A running pod may keep the image that it was admitted with.
    - expression: >-
        variables.own.all(c, c.image == variables.image || (oldObject != null
        && oldObject.spec.?initContainers.orValue([]).exists(old, old.name == c.name && old.image == c.image)))
      message: capture and weir must run the image that this admission policy names
    - expression: >-
        variables.own.all(c, !has(c.command) && !has(c.lifecycle)
        && !c.?startupProbe.?exec.hasValue() && !c.?livenessProbe.?exec.hasValue()
        && !c.?readinessProbe.?exec.hasValue())
      message: capture and weir may have no command, hook or exec probe
    - expression: >-
        variables.own.all(c, c.?volumeMounts.orValue([]).all(m,
        m.mountPath.matches('^/(etc|run|var)/') && !m.mountPath.contains('..')))
      message: capture and weir may mount only below /etc, /run and /var, so that nothing covers the program
    - expression: >-
        variables.own.all(c, c.?restartPolicy.orValue('') == (c.name == 'weir' ? 'Always' : ''))
      message: "capture must finish first, so it takes no restartPolicy; weir needs restartPolicy: Always"
    - expression: >-
        variables.own.all(c, c.name != 'weir' || (size(c.?args.orValue([])) >= 2
        && c.args[0] == 'serve' && c.args[1] == '--capture'
        && c.?securityContext.?runAsUser.orValue(variables.podUser) == 61080
        && c.?securityContext.?privileged.orValue(false) == false
        && size(c.?securityContext.?capabilities.?add.orValue([])) == 0))
      message: weir must run serve --capture as user 61080, with no added capability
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
    # Kubernetes and the clouds' identity webhooks give each container a token, in a volume that none can write.
    - expression: >-
        variables.own.all(c, c.?volumeMounts.orValue([]).all(m, m.name.startsWith('weir-')
        || (m.mountPath.startsWith('/var/run/secrets/')
        && object.spec.?volumes.orValue([]).exists(v, v.name == m.name && has(v.projected)))))
      message: capture and weir may mount only volumes named weir-*, which no other container can write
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
---
# Without its label, a running pod would be out of that policy's reach. A change of status can change labels too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: weir-sidecar-label
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector: # matches the pod as it was, too
      matchExpressions: [{key: weir-sidecar, operator: Exists}]
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods, pods/status]
  validations:
    - expression: has(object.metadata.labels) && 'weir-sidecar' in object.metadata.labels
      message: the label weir-sidecar cannot be taken off a pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: weir-sidecar-label
spec:
  policyName: weir-sidecar-label
  validationActions: [Deny]
