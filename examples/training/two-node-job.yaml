# Two nodes of eight GPUs that train together, from the `training` stack's `research` queue:
#   kubectl apply -f examples/training/two-node-job.yaml
apiVersion: v1
kind: Service
metadata: {name: train, namespace: research}
spec:
  clusterIP: None  # Gives the first pod the name train-0.train.
  publishNotReadyAddresses: true
  selector: {job-name: train}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: research
  labels: {kueue.x-k8s.io/queue-name: research}
spec:
  suspend: true  # Kueue starts both pods once the team has 16 GPUs free.
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      subdomain: train
      containers:
        - name: train
          image: nvcr.io/nvidia/pytorch:25.06-py3
          command:
            - torchrun
            - --nnodes=2
            - --nproc-per-node=8
            - --node-rank=$(JOB_COMPLETION_INDEX)
            - --master-addr=train-0.train
            - --no-python
            - python3
            - -c
            - |
              import os, torch, torch.distributed as group
              torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
              group.init_process_group("nccl")
              total = torch.ones(1, device="cuda")
              group.all_reduce(total)
              print(f"{total.item():.0f} GPUs took part")
          env:
            - {name: NCCL_DEBUG, value: INFO}  # Look for `Using network IB`.
            - name: JOB_COMPLETION_INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
          resources:
            limits: {nvidia.com/gpu: 8, rdma/infiniband: 1}  # The stack's output `fabric.resourceName`.
          securityContext:
            capabilities: {add: [IPC_LOCK]}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: shm, emptyDir: {medium: Memory}}
