controlPlaneUrl: https://api.getlilac.com
disconnectTimeout: 10m
image: {}
resources:
  limits: {cpu: 500m, memory: 128Mi}
  requests: {cpu: 10m, memory: 64Mi}
---
{{- $name := "lilac-gpu-operator" }}
{{ include "header" (dict "root" . "kind" "Secret" "name" $name) }}
data: {api-key: {{ required "apiKey is required." .Values.apiKey | b64enc | quote }}}
{{- $env := list (dict "name" "CLUSTER_NAME" "value" (required "clusterName is required." .Values.clusterName)) (dict "name" "CONTROL_PLANE_URL" "value" .Values.controlPlaneUrl) }}
{{ include "workload" (dict "root" . "name" $name "container" $name "image" (printf "public.ecr.aws/lilac/%s:%s" $name (.Values.image.tag | default .Chart.AppVersion)) "values" (pick .Values "resources") "with" (dict "env" $env)) }}
