{{/* Helpers for every stand-in. Each takes a dict with `root`, the chart's context. */}}

{{- define "fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name -}}
{{- .Values.fullnameOverride | default (contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name)) -}}
{{- end }}

{{/* The labels that select a workload's pods: `app` (the chart's name unless given) and any `labels`. */}}
{{- define "selector" -}}
{{- merge (dict "app.kubernetes.io/name" (.app | default .root.Chart.Name) "app.kubernetes.io/instance" .root.Release.Name) (.labels | default dict) | toJson -}}
{{- end }}

{{- define "labels" -}}
{{- $chart := .root.Chart -}}
{{- merge (dict "helm.sh/chart" (printf "%s-%s" $chart.Name $chart.Version) "app.kubernetes.io/version" $chart.AppVersion "app.kubernetes.io/managed-by" "Helm") (include "selector" . | fromJson) (.extraLabels | default dict) | toJson -}}
{{- end }}

{{/* An object's header: `apiVersion` (v1 unless given), `kind`, `name` and any `annotations`. */}}
{{- define "header" }}
---
apiVersion: {{ .apiVersion | default "v1" }}
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  labels: {{ include "labels" . }}
  annotations: {{ .annotations | default dict | toJson }}
{{- end }}

{{/*
A Deployment, or another `kind`. `values` is the section that holds its scheduling settings, `container` the name of its
one container unless `containers` lists several, `with` more fields for them, and `pod` more fields for the pod.
*/}}
{{- define "workload" }}
{{- $kind := .kind | default "Deployment" }}
{{- $values := .values | default dict }}
{{- include "header" (merge (dict "apiVersion" (eq $kind "Job" | ternary "batch/v1" "apps/v1") "kind" $kind) .) }}
spec:
  {{- if eq $kind "Deployment" }}
  replicas: {{ .replicas | default $values.replicaCount | default 1 }}
  {{- end }}
  {{- if ne $kind "Job" }}
  selector: {matchLabels: {{ include "selector" . }}}
  {{- end }}
  {{- if eq $kind "DaemonSet" }}
  updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}
  {{- end }}
  template:
    metadata:
      labels: {{ include "labels" . }}
      annotations: {{ $values.podAnnotations | default dict | toJson }}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      {{- range $key, $value := merge (.pod | default dict) (pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" "imagePullSecrets" "terminationGracePeriodSeconds") }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        {{- range .containers | default (list .container) }}
        - name: {{ . }}
          image: {{ $.image }}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          {{- range $key, $value := merge ($.with | default dict) (pick $values "resources") }}
          {{ $key }}: {{ toJson $value }}
          {{- end }}
        {{- end }}
{{- end }}

{{/* An image from a section with `repository` and optionally `registry` and `tag`: (list section defaultTag). */}}
{{- define "image" -}}
{{- $image := first . -}}
{{- list $image.registry $image.repository | compact | join "/" }}:{{ $image.tag | default (last .) -}}
{{- end }}

{{/* A Service with `ports`, a map from name to number, and any `type`. */}}
{{- define "service" }}
{{- include "header" (merge (dict "kind" "Service") .) }}
spec:
  type: {{ .type | default "ClusterIP" }}
  selector: {{ include "selector" . }}
  ports:
    {{- range $name, $port := .ports }}
    - {name: {{ $name }}, port: {{ $port }}}
    {{- end }}
{{- end }}

{{/* A metrics Service and, if `monitor.enabled`, its ServiceMonitor. */}}
{{- define "metrics" }}
{{- include "service" (merge (dict "name" (printf "%s-metrics" .name) "ports" (dict "metrics" 9100)) (pick . "root" "app" "labels")) }}
{{- if .monitor.enabled }}
{{- $labels := .monitor.additionalLabels | default .monitor.labels }}
{{- include "header" (merge (dict "apiVersion" "monitoring.coreos.com/v1" "kind" "ServiceMonitor" "extraLabels" $labels) .) }}
spec:
  selector: {matchLabels: {{ include "selector" . }}}
  endpoints: [{port: metrics}]
{{- end }}
{{- end }}

{{- define "ingressClass" }}
{{- $default := dict "ingressclass.kubernetes.io/is-default-class" (toString .default) }}
{{- include "header" (merge (dict "apiVersion" "networking.k8s.io/v1" "kind" "IngressClass" "annotations" $default) .) }}
spec: {controller: {{ .controller }}}
{{- end }}

{{/* An Ingress for the Service of the same name: `class`, `hosts` and any `tls`. */}}
{{- define "ingress" }}
{{- include "header" (merge (dict "apiVersion" "networking.k8s.io/v1" "kind" "Ingress") .) }}
spec:
  ingressClassName: {{ toJson .class }}
  tls: {{ toJson .tls }}
  rules:
    {{- range .hosts }}
    - host: {{ quote . }}
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: {{ $.name }}, port: {number: 80}}}}]}
    {{- end }}
{{- end }}

{{- define "deviceClass" }}
{{- include "header" (merge (dict "apiVersion" "resource.k8s.io/v1" "kind" "DeviceClass") .) }}
spec:
  selectors:
    - cel:
        expression: device.driver == '{{ .driver }}'{{ with .type }} && device.attributes['{{ $.driver }}'].type == '{{ . }}'{{ end }}
{{- end }}

{{/* The chart's CRDs as ordinary objects, with `annotations`. */}}
{{- define "definitions" }}
{{- range $path, $_ := .root.Files.Glob "definitions/*" }}
---
{{ merge ($.root.Files.Get $path | fromJson) (dict "metadata" (dict "annotations" $.annotations)) | toYaml }}
{{- end }}
{{- end }}
