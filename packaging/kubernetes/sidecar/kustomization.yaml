apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [admission.yaml, deployment.yaml]
configMapGenerator:
  - name: weir-sidecar
    files: [policy.yaml]
    # Under a fixed name, a new policy is reloaded and the agent keeps running.
    options: {disableNameSuffixHash: true}
images:
  - {name: weir, newName: localhost/weir, newTag: latest}
  - {name: agent, newName: localhost/agent, newTag: latest}
replacements:
  - source: {kind: Deployment, name: agent, fieldPath: "spec.template.spec.initContainers.[name=capture].image"}
    targets:
      - select: {kind: ValidatingAdmissionPolicy, name: weir-sidecar}
        reject: [{name: weir-sidecar-label}]
        fieldPaths: ["spec.variables.[name=image].expression"]
        options: {delimiter: "'", index: 1}
# The pod starts without these Secrets, unless policy.yaml names a file in one.
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: agent}
      spec:
        template:
          spec:
            volumes:
              - {name: weir-ca, secret: {optional: true}}
              - {name: weir-secrets, secret: {optional: true}}
              - {name: weir-signing-key, secret: {optional: true}}
