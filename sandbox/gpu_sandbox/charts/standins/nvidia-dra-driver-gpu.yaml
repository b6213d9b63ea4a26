nvidiaDriverRoot: /
gpuResourcesEnabledOverride: false
image: {repository: nvcr.io/nvidia/k8s-dra-driver-gpu}
resources:
  gpus: {enabled: true}
  computeDomains: {enabled: true}
controller:
  priorityClassName: system-node-critical
  tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
kubeletPlugin:
  priorityClassName: system-node-critical
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: feature.node.kubernetes.io/pci-10de.present, operator: In, values: ["true"]}]
          - matchExpressions: [{key: nvidia.com/gpu.present, operator: In, values: ["true"]}]
---
{{- if eq .Release.Namespace "default" }}{{ fail "This chart cannot be installed in the default namespace." }}{{ end }}
{{- $name := .Values.nameOverride | default .Chart.Name }}
{{- $image := include "image" (list .Values.image (printf "v%s" .Chart.AppVersion)) }}
{{- $containers := list }}

{{- if .Values.resources.computeDomains.enabled }}
{{- $containers = append $containers "compute-domains" }}
{{ include "workload" (dict "root" . "name" (printf "%s-controller" $name) "container" "compute-domain" "image" $image "values" .Values.controller "labels" (dict (printf "%s-component" $name) "controller") "pod" (pick .Values "imagePullSecrets")) }}
{{ include "deviceClass" (dict "root" . "name" "compute-domain-daemon.nvidia.com" "driver" "compute-domain.nvidia.com" "type" "daemon") }}
{{ include "deviceClass" (dict "root" . "name" "compute-domain-default-channel.nvidia.com" "driver" "compute-domain.nvidia.com" "type" "channel") }}
{{- end }}

{{- if .Values.resources.gpus.enabled }}
{{- if not .Values.gpuResourcesEnabledOverride }}{{ fail "resources.gpus.enabled needs gpuResourcesEnabledOverride=true." }}{{ end }}
{{- $containers = append $containers "gpus" }}
{{- range $class, $type := dict "gpu" "gpu" "mig" "mig" "vfio.gpu" "vfio" }}
{{ include "deviceClass" (dict "root" $ "name" (printf "%s.nvidia.com" $class) "driver" "gpu.nvidia.com" "type" $type) }}
{{- end }}
{{- end }}

{{- $env := list (dict "name" "NVIDIA_DRIVER_ROOT" "value" .Values.nvidiaDriverRoot) }}
{{- $pod := pick .Values "imagePullSecrets" }}
{{- $_ := set $pod "initContainers" (list (dict "name" "init-container" "image" $image "env" $env)) }}
{{- $_ = set $pod "volumes" (list (dict "name" "driver-root" "hostPath" (dict "path" .Values.nvidiaDriverRoot))) }}
{{ include "workload" (dict "root" . "kind" "DaemonSet" "name" (printf "%s-kubelet-plugin" $name) "containers" $containers "image" $image "values" .Values.kubeletPlugin "labels" (dict (printf "%s-component" $name) "kubelet-plugin") "pod" $pod "with" (dict "env" $env)) }}
