{{- $store := .Values.store }}
{{- if and $store.url (not (regexMatch "^rediss?://([^:@/]+@)?[^@]+$" $store.url)) }}
{{- fail "store.url is redis://[USER@]HOST:PORT or rediss://...; a password goes into store.passwordSecret" }}
{{- end }}
{{- if and (not $store.url) (or $store.passwordSecret $store.caFile $store.prefix) }}
{{- fail "the other values of store need store.url" }}
{{- end }}
{{- if and $store.caFile (not (hasKey .Values.files $store.caFile)) }}
{{- fail "store.caFile must be the name of one of `files`" }}
{{- end }}
{{- $secrets := dict "ca" .Values.caSecret "secrets" .Values.credentialsSecret "signing-key" .Values.signingKeySecret
      "listener" .Values.listenerSecret "store" $store.passwordSecret -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{ include "weir.selector" . }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {{ include "weir.selector" . }}
      annotations:
        {{- /* A reload does not take the log's settings, so a change of this layer replaces the pods. */}}
        {{- merge (dict "checksum/layer" (include "weir.layer" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- if .Values.workloadIdentity.enabled }}
      serviceAccountName: {{ quote .Release.Name }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- /* For preStop and the drain. The exporter then tries a failing collector for 30 s more. */}}
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds (ternary 45 15 .Values.export.enabled) }}
      securityContext:
        runAsUser: 61080
        runAsGroup: 61080
        fsGroup: 61080
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ include "weir.selector" . }}
      {{- with .Values.export }}
      {{- if .enabled }}
      initContainers:
        - name: export
          restartPolicy: Always # a native sidecar, so it stops after the gate has written its last record
          {{- include "weir.container" $ | nindent 10 }}
          args:
            - log
            - export
            - /var/log/weir/audit.jsonl
            - --follow
            - --checkpoint=/run/weir-export/checkpoint
            - --format={{ .format }}
            {{- with .to }}
            - {{ print "--to=" . | quote }}
            {{- end }}
          env: {{ toJson .env }}
          resources: {{ toJson .resources }}
          volumeMounts:
            - {name: policy, mountPath: /etc/weir, readOnly: true}
            - {name: log, mountPath: /var/log/weir, readOnly: true}
            - {name: export, mountPath: /run/weir-export}
      {{- end }}
      {{- end }}
      containers:
        - name: weir
          {{- include "weir.container" . | nindent 10 }}
          args:
            - serve
            - --policy=/etc/weir/chart.yaml
            - --policy=/etc/weir/policy.yaml
            {{- if .Values.listenerSecret }}
            - --listen-tls=:3128
            - --tls-cert=/etc/weir-listener/tls.crt
            - --tls-key=/etc/weir-listener/tls.key
            {{- else }}
            - --listen=:3128
            {{- end }}
            - --metrics=:9464
            - --control=/run/weir/control.sock
            - --state=/run/weir/state
            - --drain={{ int .Values.drainSeconds }}s
            {{- if .Values.export.enabled }}
            - --log=/var/log/weir/audit.jsonl
            {{- end }}
            {{- with $store.url }}
            - {{ print "--store=" . | quote }}
            {{- end }}
            {{- if $store.passwordSecret }}
            - {{ print "--store-password-file=/etc/weir-store/" $store.passwordKey | quote }}
            {{- end }}
            {{- with $store.caFile }}
            - {{ print "--store-ca=/etc/weir/" . | quote }}
            {{- end }}
            {{- with $store.prefix }}
            - {{ print "--store-prefix=" . | quote }}
            {{- end }}
            {{- range $key, $value := .Values.labels }}
            - {{ print "--label=" $key "=" $value | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: WEIR_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: WEIR_POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: WEIR_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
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
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: policy, mountPath: /etc/weir, readOnly: true}
            - {name: run, mountPath: /run/weir}
            {{- range $use, $name := $secrets }}
            {{- if $name }}
            - {name: weir-{{ $use }}, mountPath: /etc/weir-{{ $use }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- if .Values.workloadIdentity.enabled }}
            - {name: account, mountPath: /etc/weir-account, readOnly: true}
            {{- end }}
            {{- if .Values.export.enabled }}
            - {name: log, mountPath: /var/log/weir}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: policy, configMap: {name: {{ quote .Release.Name }}}}
        - {name: run, emptyDir: {}}
        {{- range $use, $name := $secrets }}
        {{- if $name }}
        - {name: weir-{{ $use }}, secret: {secretName: {{ quote $name }}, defaultMode: 0440}}
        {{- end }}
        {{- end }}
        {{- if .Values.workloadIdentity.enabled }}
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        {{- end }}
        {{- if .Values.export.enabled }}
        - {name: log, emptyDir: {}}
        - {name: export, emptyDir: {}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
