global:
  image: {registry: registry.k8s.io}
controller:
  kind: Deployment
  config: {}
  terminationGracePeriodSeconds: 300
  hostPort: {enabled: false}
  ingressClassResource: {enabled: true, name: nginx, default: false, controllerValue: k8s.io/ingress-nginx}
  service: {enabled: true, type: LoadBalancer}
  metrics:
    enabled: false
    serviceMonitor: {enabled: false}
---
{{- $name := printf "%s-controller" (include "fullname" .) }}
{{- $controller := .Values.controller }}
{{- $shared := dict "root" . "name" $name "labels" (dict "app.kubernetes.io/component" "controller") }}
{{- $ports := list }}
{{- range list 80 443 }}
{{- $ports = append $ports (dict "containerPort" . "hostPort" ($controller.hostPort.enabled | ternary . 0)) }}
{{- end }}
{{ include "workload" (merge (dict "kind" $controller.kind "container" "controller" "image" (printf "%s/ingress-nginx/controller:v1.15.1" .Values.global.image.registry) "values" $controller "with" (dict "ports" $ports)) $shared) }}
{{ include "header" (merge (dict "kind" "ConfigMap") $shared) }}
data:
  {{- range $key, $value := $controller.config }}
  {{ $key }}: {{ quote $value }}
  {{- end }}
{{- if $controller.service.enabled }}
{{ include "service" (merge (dict "type" $controller.service.type "annotations" $controller.service.annotations "ports" (dict "http" 80 "https" 443)) $shared) }}
{{- end }}
{{- with $controller.ingressClassResource }}{{ if .enabled }}
{{ include "ingressClass" (dict "root" $ "name" .name "default" .default "controller" .controllerValue) }}
{{- end }}{{ end }}
{{- if $controller.metrics.enabled }}
{{ include "metrics" (merge (dict "monitor" $controller.metrics.serviceMonitor) $shared) }}
{{- end }}
