# ./dev manifests renders the chart with these into gateway.yaml.
policy: "# kustomization.yaml puts policy.yaml here"
caSecret: weir-ca
credentialsSecret: weir-secrets
signingKeySecret: weir-signing-key
autoscaling: {enabled: true}
extraVolumes: [{name: issuer, configMap: {name: weir-issuer}}]
extraVolumeMounts: [{name: issuer, mountPath: /etc/weir-issuer, readOnly: true}]
