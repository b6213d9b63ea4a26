controllerManager:
  manager:
    image: {repository: registry.k8s.io/kueue/kueue}
managerConfig: {controllerManagerConfigYaml: ""}
---
{{- $name := include "fullname" . }}
{{- $config := .Values.managerConfig.controllerManagerConfigYaml }}
{{- $image := include "image" (list .Values.controllerManager.manager.image (printf "v%s" .Chart.AppVersion)) }}
{{- $values := merge (dict "podAnnotations" (dict "charts.kueue.x-k8s.io/config-checksum" (sha256sum $config))) .Values.controllerManager }}
{{ include "workload" (dict "root" . "name" (printf "%s-controller-manager" $name) "container" "manager" "image" $image "values" $values) }}
{{ include "header" (dict "root" . "kind" "ConfigMap" "name" (printf "%s-manager-config" $name)) }}
data: {{ dict "controller_manager_config.yaml" $config | toJson }}
{{ include "definitions" (dict "root" . "annotations" dict) }}
