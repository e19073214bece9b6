# First: weir token keygen issuer && kubectl create configmap weir-issuer --from-file=issuer.pub
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [gateway.yaml]
configMapGenerator:
  - name: weir
    behavior: merge
    files: [policy.yaml]
    literals: ["chart.yaml=version: 1"] # The chart's own layer would require the Secrets.
    # Under a fixed name, every replica reloads a new policy and keeps its connections.
    options: {disableNameSuffixHash: true}
images:
  - {name: localhost/weir, newName: localhost/weir, newTag: latest}
# The pod starts without these Secrets, unless policy.yaml names a file in one.
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: weir}
      spec:
        template:
          spec:
            volumes:
              - {name: weir-ca, secret: {optional: true}}
              - {name: weir-secrets, secret: {optional: true}}
              - {name: weir-signing-key, secret: {optional: true}}
