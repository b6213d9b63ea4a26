ingress: {}
global: {}
---
{{- $name := include "fullname" . }}
{{- $pod := pick .Values.global "imagePullSecrets" }}
{{ include "workload" (dict "root" . "name" $name "container" "app" "image" (printf "stand-in.invalid/%s" .Chart.Name) "values" .Values "pod" $pod) }}
{{ include "service" (dict "root" . "name" $name "ports" (dict "http" 80)) }}
{{- with .Values.ingress.className | default .Values.ingress.class }}
{{ include "ingress" (dict "root" $ "name" $name "class" . "hosts" (list (printf "%s.invalid" $name))) }}
{{- end }}
