# A catalogue written by hand. For upstream's releases, `pawl constellation catalogue` makes one. See docs/guides/constellation.md.
# The URLs and hashes are made up: take the real ones from the source of the Constellation release that you run.
version: 1

kubernetes:
  # The whole list, in upstream's order, since the ConfigMap is named after the hashes in that order.
  v1.26.2:
    - url: https://downloads.example.com/cni-plugins-linux-amd64.tgz
      hash: sha256:1111111111111111111111111111111111111111111111111111111111111111
      installPath: /opt/cni/bin
      extract: true
    - url: https://downloads.example.com/crictl-linux-amd64.tar.gz
      hash: sha256:2222222222222222222222222222222222222222222222222222222222222222
      installPath: /run/state/bin
      extract: true
    - url: https://downloads.example.com/v1.26.2/kubelet
      hash: sha256:3333333333333333333333333333333333333333333333333333333333333333
      installPath: /run/state/bin/kubelet
    - url: https://downloads.example.com/v1.26.2/kubeadm
      hash: sha256:4444444444444444444444444444444444444444444444444444444444444444
      installPath: /run/state/bin/kubeadm
    - url: https://downloads.example.com/v1.26.2/kubectl
      hash: sha256:5555555555555555555555555555555555555555555555555555555555555555
      installPath: /run/state/bin/kubectl

services:
  v2.7.0:
    cilium:
      chart: charts/cilium-1.12.1.tgz
    cert-manager:
      chart: charts/cert-manager-v1.10.0.tgz
    constellation-operators:
      chart: charts/operators
    constellation-services:
      chart: charts/constellation-services
      # Merged over the values that the release has stored.
      values:
        join-service:
          image: registry.example.com/constellation/join-service:v2.7.0
