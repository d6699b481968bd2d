# SPDX-License-Identifier: BSD-2-Clause
# The agent on every node. Put the image of `make image` in your registry, name it below, and run:
#   kubectl apply -f daemonset.yaml
#   head -c 24 /dev/urandom | base32 > token
#   kubectl -n stacktap create secret generic stacktap --from-file=token
apiVersion: v1
kind: Namespace
metadata:
  name: stacktap
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: stacktap
  namespace: stacktap
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stacktap
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stacktap
    spec:
      # Otherwise only this pod is sampled.
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: registry.example/stacktap:0.1.0
          args:
            - agent
            - --output=/var/lib/stacktap/{time}.pb.gz
            - --keep-for=1d
            - --max-size=1G
            - --label=host=$(NODE)
            # - --push=http://pyroscope.monitoring:4040
            - --listen=0.0.0.0:6060
            - --listen-token-file=/etc/stacktap/token
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: http
              containerPort: 6060
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            initialDelaySeconds: 30
            timeoutSeconds: 10
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            # The runtimes' default profiles keep a container from other containers' /proc entries.
            appArmorProfile:
              type: Unconfined
            seccompProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              # As in stacktap.service. Only Debian's and Ubuntu's kernels need SYS_ADMIN.
              add: [BPF, PERFMON, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE,
                    SYSLOG, SETUID, SETGID, KILL]
          volumeMounts:
            - { name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true }
            - { name: pod-names, mountPath: /var/log/pods, readOnly: true }
            - { name: token, mountPath: /etc/stacktap, readOnly: true }
            - { name: profiles, mountPath: /var/lib/stacktap }
            - { name: control, mountPath: /run/stacktap }
      volumes:
        - { name: cgroups, hostPath: { path: /sys/fs/cgroup, type: Directory } }
        - { name: pod-names, hostPath: { path: /var/log/pods, type: Directory } }
        - { name: token, secret: { secretName: stacktap, defaultMode: 0400 } }
        - { name: profiles, hostPath: { path: /var/lib/stacktap, type: DirectoryOrCreate } }
        - { name: control, emptyDir: {} }
