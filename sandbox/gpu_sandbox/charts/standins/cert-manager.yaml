crds: {enabled: false, keep: true}
imageRegistry: quay.io
webhook: {}
cainjector: {}
prometheus:
  servicemonitor: {enabled: false}
---
{{- $name := include "fullname" . }}
{{- $image := printf "%s/jetstack/cert-manager-%%s:%s" .Values.imageRegistry .Chart.AppVersion }}
{{- $labels := dict "app" "cert-manager" "app.kubernetes.io/component" "controller" }}
{{- $args := list (printf "--cluster-resource-namespace=%s" (.Values.clusterResourceNamespace | default "$(POD_NAMESPACE)")) }}
{{ include "workload" (dict "root" . "name" $name "container" "cert-manager-controller" "image" (printf $image "controller") "labels" $labels "values" .Values "with" (dict "args" $args)) }}
{{- range list "webhook" "cainjector" }}
{{ include "workload" (dict "root" $ "name" (printf "%s-%s" $name .) "app" . "container" (printf "cert-manager-%s" .) "image" (printf $image .) "labels" (dict "app" . "app.kubernetes.io/component" .) "values" (index $.Values .)) }}
{{- end }}
{{ include "metrics" (dict "root" . "name" $name "labels" $labels "monitor" .Values.prometheus.servicemonitor) }}
{{- if or .Values.crds.enabled .Values.installCRDs }}
{{ include "definitions" (dict "root" . "annotations" (.Values.crds.keep | ternary (dict "helm.sh/resource-policy" "keep") dict)) }}
{{- end }}
