image: {registry: docker.io, repository: traefik}
deployment: {kind: Deployment, replicas: 1, terminationGracePeriodSeconds: 60}
ingressClass: {enabled: true, isDefaultClass: true}
service:
  enabled: true
  spec: {type: LoadBalancer}
ports:
  web: {port: 8000}
  websecure: {port: 8443}
metrics:
  prometheus:
    serviceMonitor: {enabled: false}
---
{{- $name := include "fullname" . }}
{{- $ports := list }}
{{- range $port, $settings := pick .Values.ports "web" "websecure" }}
{{- $ports = append $ports (merge (dict "name" $port "containerPort" $settings.port) (pick $settings "hostPort")) }}
{{- end }}
{{- $deployment := .Values.deployment }}
{{ include "workload" (dict "root" . "kind" $deployment.kind "name" $name "container" $name "image" (include "image" (list .Values.image "v3.7.11")) "replicas" $deployment.replicas "values" (merge (dict) $deployment .Values) "with" (dict "ports" $ports)) }}
{{- if .Values.updateStrategy | and (eq $deployment.kind "Deployment") }}
  strategy: {{ toJson .Values.updateStrategy }}
{{- end }}
{{- if .Values.service.enabled }}
{{ include "service" (dict "root" . "name" $name "type" .Values.service.spec.type "annotations" .Values.service.annotations "ports" (dict "web" 80 "websecure" 443)) }}
{{- end }}
{{- if .Values.ingressClass.enabled }}
{{ include "ingressClass" (dict "root" . "name" (.Values.ingressClass.name | default $name) "default" .Values.ingressClass.isDefaultClass "controller" "traefik.io/ingress-controller") }}
{{- end }}
{{ include "metrics" (dict "root" . "name" $name "monitor" .Values.metrics.prometheus.serviceMonitor) }}
