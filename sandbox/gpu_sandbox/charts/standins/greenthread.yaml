licence: {}
global: {}
agent: {image: {}}
serviceMonitor: {enabled: false}
---
{{ include "header" (dict "root" . "kind" "Secret" "name" "greenthread-licence") }}
data: {token: {{ required "licence.token is required." .Values.licence.token | b64enc | quote }}}
{{- range $part, $kind := dict "controller" "Deployment" "webhook" "Deployment" "agent" "DaemonSet" }}
{{- $name := printf "greenthread-%s" $part }}
{{- $repository := index $.Values $part | default dict | dig "image" "repository" (printf "licence.greenthread.ai/greenthread/%s" $part) }}
{{- $pod := pick $.Values.global "imagePullSecrets" }}
{{- if eq $kind "DaemonSet" }}
{{- $_ := merge $pod (dict "nodeSelector" (dict "nvidia.com/gpu.present" "true") "tolerations" (list (dict "operator" "Exists"))) }}
{{- end }}
{{ include "workload" (dict "root" $ "kind" $kind "name" $name "container" $name "image" (printf "%s:%s" $repository $.Chart.AppVersion) "replicas" 2 "labels" (dict "app.kubernetes.io/component" $part) "pod" $pod) }}
{{- end }}
{{ include "deviceClass" (dict "root" . "name" "greenthread.ai" "driver" "greenthread.ai") }}
{{ include "metrics" (dict "root" . "name" "greenthread-controller" "labels" (dict "app.kubernetes.io/component" "controller") "monitor" .Values.serviceMonitor) }}
