operator: {repository: nvcr.io/nvidia/cloud-native, image: network-operator}
imagePullSecrets: []
---
{{- $image := printf "%s/%s:v%s" .Values.operator.repository .Values.operator.image .Chart.AppVersion }}
{{- $secrets := list }}
{{- range .Values.imagePullSecrets }}{{ $secrets = append $secrets (dict "name" .) }}{{ end }}
{{ include "workload" (dict "root" . "name" (include "fullname" .) "container" "network-operator" "image" $image "values" .Values.operator "pod" (dict "imagePullSecrets" $secrets)) }}
