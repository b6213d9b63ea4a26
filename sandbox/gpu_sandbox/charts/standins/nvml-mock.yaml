image: {repository: ghcr.io/nvidia/nvml-mock, tag: latest}
gpu: {profile: a100, count: 8}
tolerations: [{operator: Exists}]
standInProfiles: # name, GiB, architecture, compute capability, driver
  a100: [NVIDIA A100-SXM4-40GB, 40, ampere, 8, 0, 550.163.01]
  h100: [NVIDIA H100 80GB HBM3, 80, hopper, 9, 0, 550.163.01]
  l40s: [NVIDIA L40S, 48, ada_lovelace, 8, 9, 550.163.01]
  t4: [NVIDIA T4, 16, turing, 7, 5, 550.163.01]
  b200: [NVIDIA B200, 192, blackwell, 10, 0, 560.35.03]
  gb200: [NVIDIA GB200, 192, blackwell, 10, 0, 580.65.06]
  gb300: [NVIDIA GB300 NVL, 288, blackwell, 10, 0, 570.124.06]
---
{{- $name := include "fullname" . }}
{{- $gpu := index .Values.standInProfiles .Values.gpu.profile | required (printf "Unknown GPU profile %q." .Values.gpu.profile) }}
{{ include "header" (dict "root" . "kind" "ConfigMap" "name" (printf "%s-config" $name)) }}
data:
  config.yaml: |
    {{- if .Values.gpu.customConfig }}
    {{- .Values.gpu.customConfig | nindent 4 }}
    {{- else }}
    device_defaults:
      name: {{ index $gpu 0 }}
      memory: {total_bytes: {{ mul (index $gpu 1) 1073741824 }}}
      architecture: {{ index $gpu 2 }}
      compute_capability: {major: {{ index $gpu 3 }}, minor: {{ index $gpu 4 }}}
    {{- end }}
{{- $env := list (dict "name" "GPU_COUNT" "value" (toString .Values.gpu.count)) (dict "name" "DRIVER_VERSION" "value" (.Values.driverVersion | default (last $gpu))) }}
{{- $volumes := list (dict "name" "gpu-config" "configMap" (dict "name" (printf "%s-config" $name))) (dict "name" "host-nvml-mock" "hostPath" (dict "path" "/var/lib/nvml-mock")) }}
{{- $values := merge (dict "podAnnotations" (dict "checksum/config" (toJson .Values.gpu | sha256sum))) .Values }}
{{ include "workload" (dict "root" . "kind" "DaemonSet" "name" $name "container" "nvml-mock" "image" (include "image" (list .Values.image "latest")) "values" $values "labels" (dict "app.kubernetes.io/component" "daemon") "pod" (dict "volumes" $volumes) "with" (dict "env" $env)) }}
