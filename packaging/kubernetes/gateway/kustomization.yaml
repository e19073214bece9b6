# First: weir token keygen issuer && kubectl create configmap weir-issuer --from-file=issuer.pub
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, network-policy.yaml, scaling.yaml]
configMapGenerator:
  - name: weir-gateway
    files: [policy.yaml]
    # Under a fixed name, every replica reloads a new policy and keeps its connections.
    options: {disableNameSuffixHash: true}
images:
  - {name: weir, newName: localhost/weir, newTag: latest}
