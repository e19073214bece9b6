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
