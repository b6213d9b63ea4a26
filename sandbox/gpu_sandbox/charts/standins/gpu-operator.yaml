operator:
  repository: nvcr.io/nvidia
  image: gpu-operator
  runtimeClass: nvidia
  priorityClassName: system-node-critical
  tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
daemonsets:
  labels: {}
  priorityClassName: system-node-critical
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
  updateStrategy: RollingUpdate
  rollingUpdate: {maxUnavailable: "1"}
hostPaths: {rootFS: /, driverInstallDir: /run/nvidia/driver}
psa: {enabled: false}
cdi: {enabled: $cdi}
mig: {strategy: single}
validator: {repository: nvcr.io/nvidia, image: gpu-operator, version: "$operator"}
driver:
  enabled: true
  usePrecompiled: false
  nvidiaDriverCRD: {enabled: false, deployDefaultCR: true, driverType: gpu, nodeSelector: {}}
  repository: nvcr.io/nvidia
  image: driver
  version: "$driver"
  manager: {repository: nvcr.io/nvidia/cloud-native, image: k8s-driver-manager, version: $manager}
  upgradePolicy:
    autoUpgrade: true
    maxParallelUpgrades: 1
    maxUnavailable: 25%
    gpuPodDeletion: {force: false, timeoutSeconds: 300, deleteEmptyDir: false}
    drain: {enable: false}
toolkit: {enabled: true, repository: nvcr.io/nvidia/k8s, image: container-toolkit, version: $toolkit}
devicePlugin: {enabled: true, repository: nvcr.io/nvidia, image: k8s-device-plugin, version: $plugin}
gfd: {enabled: true, repository: nvcr.io/nvidia, image: k8s-device-plugin, version: $plugin}
dcgm: {enabled: false, repository: nvcr.io/nvidia/cloud-native, image: dcgm, version: stand-in}
dcgmExporter:
  enabled: true
  repository: nvcr.io/nvidia/k8s
  image: dcgm-exporter
  version: $exporter
  serviceMonitor: {enabled: $monitor, interval: 15s}
migManager:
  enabled: true
  repository: nvcr.io/nvidia/cloud-native
  image: k8s-mig-manager
  version: $mig
  config: {default: all-disabled}
nodeStatusExporter: {enabled: false, repository: nvcr.io/nvidia, image: gpu-operator, version: "$operator"}
nfd: {enabled: true}
node-feature-discovery:
  image: {repository: registry.k8s.io/nfd/node-feature-discovery}
  priorityClassName: system-node-critical
  postDeleteCleanup: true
  master:
    tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
  worker:
    tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
---
{{- $operator := .Values.operator }}
{{- $image := printf "%s/%s:%s" $operator.repository $operator.image ($operator.version | default .Chart.AppVersion) }}
{{- $labels := dict "app" "gpu-operator" "app.kubernetes.io/component" "gpu-operator" }}
{{ include "workload" (dict "root" . "name" "gpu-operator" "container" "gpu-operator" "image" $image "labels" $labels "values" (omit $operator "imagePullSecrets")) }}

{{- $spec := pick .Values "daemonsets" "hostPaths" "psa" "cdi" "mig" "validator" "driver" "toolkit" "devicePlugin" "gfd" "dcgm" "dcgmExporter" "migManager" "nodeStatusExporter" | deepCopy }}
{{- $_ := set $spec "operator" (pick $operator "runtimeClass") }}
{{- $_ = merge $spec.daemonsets (dict "labels" (dict "helm.sh/chart" (printf "gpu-operator-%s" .Chart.Version) "app.kubernetes.io/managed-by" "gpu-operator")) }}
{{- with $spec.driver.upgradePolicy }}
{{- $_ = unset (set . "podDeletion" .gpuPodDeletion) "gpuPodDeletion" }}
{{- end }}
{{- $objects := $spec.driver.nvidiaDriverCRD }}
{{- $_ = unset (set $spec.driver "useNvidiaDriverCRD" $objects.enabled) "nvidiaDriverCRD" }}
{{- if and $spec.driver.enabled $objects.enabled $objects.deployDefaultCR }}
{{- $driver := omit $spec.driver "enabled" "useNvidiaDriverCRD" | deepCopy }}
{{- $_ = merge $driver (pick $objects "driverType" "nodeSelector") (pick .Values.daemonsets "labels" "annotations" "tolerations") }}
{{- if semverCompare ">=26.7.0" .Chart.Version }}{{ $_ = set $driver "default" true }}{{ else }}{{ $_ = unset $driver "upgradePolicy" }}{{ end }}
{{ include "header" (dict "root" . "apiVersion" "nvidia.com/v1alpha1" "kind" "NVIDIADriver" "name" "default") }}
spec: {{ toJson $driver }}
{{- end }}
{{- range $section := list $spec.devicePlugin $spec.migManager $spec.dcgmExporter }}
{{- with $section.config }}
{{- if and .create .data }}
{{ include "header" (dict "root" $ "kind" "ConfigMap" "name" .name) }}
data: {{ kindIs "string" .data | ternary (dict "dcgm-metrics.csv" .data) .data | toJson }}
{{- end }}
{{- $_ = set $section "config" (pick . "name" "default") }}
{{- end }}
{{- end }}
{{ include "header" (dict "root" . "apiVersion" "nvidia.com/v1" "kind" "ClusterPolicy" "name" "cluster-policy") }}
spec: {{ toJson $spec }}

{{- if .Values.nfd.enabled }}
{{- $nfd := index .Values "node-feature-discovery" }}
{{- $name := printf "%s-node-feature-discovery" .Release.Name }}
{{- $shared := dict "root" . "app" "node-feature-discovery" "image" (include "image" (list $nfd.image "v0.18.3")) }}
{{- $pod := pick $nfd "priorityClassName" "imagePullSecrets" }}
{{- $host := dict "volumes" (list (dict "name" "host-sys" "hostPath" (dict "path" "/sys"))) }}
{{ include "workload" (merge (dict "name" (printf "%s-master" $name) "container" "master" "labels" (dict "role" "master") "values" $nfd.master "pod" (deepCopy $pod) "with" (dict "command" (list "nfd-master"))) $shared) }}
{{ include "workload" (merge (dict "kind" "DaemonSet" "name" (printf "%s-worker" $name) "container" "worker" "labels" (dict "role" "worker") "values" $nfd.worker "pod" (merge $host $pod) "with" (dict "command" (list "nfd-worker"))) $shared) }}
{{- if $nfd.postDeleteCleanup }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{ include "workload" (merge (dict "kind" "Job" "name" (printf "%s-prune" $name) "container" "nfd-master" "annotations" $hook "values" $nfd.master "pod" (dict "restartPolicy" "Never")) $shared) }}
{{- end }}
{{- end }}
{{- if semverCompare ">=26.7.0" .Chart.Version }}
{{- range .Values.extraObjects }}
---
{{ tpl (kindIs "string" . | ternary . (toYaml .)) $ }}
{{- end }}
{{- end }}
