# The fields of a Constellation configuration that pawl reads. With no measurements here, it fetches the signed ones.
version: v2
image: v2.7.0
kubernetesVersion: v1.26.2
microserviceVersion: v2.7.0
attestationVariant: gcp-sev-es
provider:
  gcp:
    measurements: {}
