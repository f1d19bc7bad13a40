# kubectl apply -k deploy. See docs/guides/service.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pawl
resources:
  - account.yaml
  - role-providers.yaml
  # Leave this one out if pawl upgrades no workload clusters.
  - role-workload-clusters.yaml
  # Leave this one out if no gate is a Job.
  - role-gates.yaml
  - worker.yaml
  # The web console, once console/console.yaml names your identity provider.
  # - console
images:
  # Build the Dockerfile, push the image, and add its name here as newName.
  - name: pawl
    newTag: 0.3.0
# A change to either gives it a new name, which restarts the workers.
configMapGenerator:
  - name: pawl-config
    files: [pawl.yaml]
  - name: pawl-environment
    literals:
      - TEMPORAL_ADDRESS=temporal-frontend.temporal:7233
      - TEMPORAL_NAMESPACE=default
