crds: {enabled: true}
prometheusOperator: {}
kube-state-metrics: {}
prometheus-node-exporter:
  tolerations: [{operator: Exists, effect: NoSchedule}]
prometheus:
  enabled: true
  prometheusSpec: {replicas: 1, retention: 10d}
grafana:
  enabled: true
  admin: {}
  ingress: {enabled: false}
---
{{- $release := .Release.Name }}
{{- $name := include "fullname" . | trunc 26 | trimSuffix "-" }}
{{- $labels := dict "release" $release }}
{{ include "workload" (dict "root" . "name" (printf "%s-operator" $name) "app" "kube-prometheus-stack-prometheus-operator" "container" "kube-prometheus-stack" "image" "quay.io/prometheus-operator/prometheus-operator:v0.93.1" "labels" (merge (dict "app.kubernetes.io/component" "prometheus-operator") $labels) "values" .Values.prometheusOperator) }}
{{ include "workload" (dict "root" . "name" (printf "%s-kube-state-metrics" $release) "app" "kube-state-metrics" "container" "kube-state-metrics" "image" "registry.k8s.io/kube-state-metrics/kube-state-metrics:v2.20.0" "labels" $labels "values" (index .Values "kube-state-metrics")) }}
{{ include "workload" (dict "root" . "kind" "DaemonSet" "name" (printf "%s-prometheus-node-exporter" $release) "app" "prometheus-node-exporter" "container" "node-exporter" "image" "quay.io/prometheus/node-exporter:v1.12.1" "labels" $labels "values" (index .Values "prometheus-node-exporter") "pod" (dict "hostPID" true "hostNetwork" true)) }}

{{- with .Values.grafana }}{{ if .enabled }}
{{- $shared := dict "root" $ "name" (printf "%s-grafana" $release) "app" "grafana" }}
{{- $password := dict "name" (.admin.existingSecret | default $shared.name) "key" "admin-password" }}
{{- $env := list (dict "name" "GF_SECURITY_ADMIN_PASSWORD" "valueFrom" (dict "secretKeyRef" $password)) }}
{{ include "workload" (merge (dict "container" "grafana" "image" "docker.io/grafana/grafana" "values" . "with" (dict "env" $env)) $shared) }}
{{ include "service" (merge (dict "ports" (dict "http-web" 80)) $shared) }}
{{- with .ingress }}{{ if .enabled }}
{{ include "ingress" (merge (dict "class" .ingressClassName "hosts" .hosts "tls" .tls "annotations" .annotations) $shared) }}
{{- end }}{{ end }}
{{- end }}{{ end }}

{{- if .Values.prometheus.enabled }}
{{- $given := .Values.prometheus.prometheusSpec }}
{{- $spec := pick $given "replicas" "retention" "retentionSize" "nodeSelector" "tolerations" }}
{{- with $given.storageSpec }}{{ $_ := set $spec "storage" . }}{{ end }}
{{- range list "serviceMonitor" "podMonitor" "rule" "probe" "scrapeConfig" }}
{{- $fallback := dig (printf "%sSelectorNilUsesHelmValues" .) true $given | ternary (dict "matchLabels" $labels) dict }}
{{- $_ := set $spec (printf "%sSelector" .) (index $given (printf "%sSelector" .) | default $fallback) }}
{{- $_ = set $spec (printf "%sNamespaceSelector" .) (index $given (printf "%sNamespaceSelector" .) | default dict) }}
{{- end }}
{{ include "header" (dict "root" . "apiVersion" "monitoring.coreos.com/v1" "kind" "Prometheus" "name" (printf "%s-prometheus" $name) "labels" $labels) }}
spec: {{ toJson $spec }}
{{- end }}
