import { z } from 'zod';
import { anyTimeout, atMost, clusterName, mapOf, runId, runOptions, timeout } from '../../api/options.js';
import type { Coded } from '../../api/reasons.js';
import type { Advised } from '../../api/remedies.js';

export const CLOUDS = ['aws', 'azure', 'gcp', 'openstack', 'qemu'] as const;
/** The Helm releases of an early cluster, in the order in which they are upgraded. */
export const SERVICES = ['cilium', 'cert-manager', 'constellation-operators', 'constellation-services'] as const;
/** Those of any cluster. */
export const RELEASES = [...SERVICES, 'coredns', 'constellation-csi', 'aws-load-balancer-controller'] as const;
export const CONSENTS = [...RELEASES, 'measurements'] as const;

export type Cloud = (typeof CLOUDS)[number];
export type Service = (typeof RELEASES)[number];
export type Consent = Service | 'measurements';

/** `early`: up to v2.7, where join-config has the key `measurements`. `later`: it has `attestationConfig`. */
export type Era = 'early' | 'later';

// A malformed version or measurement is no input error: the plan refuses that part, beside its verdict on the others.
const text = z.string().min(1).max(300);
const measurement = z.union(
  [
    text,
    z.strictObject({
      expected: text.describe('The value, in hex.'),
      warnOnly: z.boolean().optional().describe('A mismatch only warns.'),
    }),
  ],
  'expected a hex string, or the keys expected and warnOnly',
);

export const infrastructureSchema = z.strictObject({
  uid: text.optional().describe("The cluster's id at its cloud. A different one is refused."),
  name: text.optional().describe("The cluster's name, with that id."),
  clusterEndpoint: text.optional().describe("The API server's address from outside."),
  inClusterEndpoint: text.optional().describe("The API server's address for the nodes."),
  ipCidrNode: text.optional().describe("The nodes' network. The step to v2.14 needs it."),
  ipCidrPod: text.optional().describe("On GCP, the pods' network."),
  apiServerCertSANs: z.array(text).max(1000).optional().describe("The names that the API server's certificate needs."),
});

const allowPartial = z.boolean().optional().describe('Apply the other parts where one is refused.');
const carryingOut = {
  consent: z
    .array(z.enum(CONSENTS))
    .max(50)
    .optional()
    .describe('Destructive charts, and `measurements` without an image.'),
  yes: z.boolean().optional().describe('Give every consent. It waives no check.'),
  backupExclude: z.array(text).max(1000).optional().describe('Names of CRDs whose objects the backup leaves out.'),
  helmTimeout: atMost(anyTimeout, '7d')
    .optional()
    .describe('How long Helm waits for one release to be ready, up to 7d. Default: 5m.'),
  nodeTimeout: timeout.optional().describe('How long the run waits while no node is replaced. Default: 1h.'),
};

export const upgradeConstellationSchema = z
  .strictObject({
    ...runOptions,
    image: text
      .optional()
      .describe('The node image: `v2.7.0`, or a path such as `ref/main/stream/nightly/v2.8.0-pre`.'),
    kubernetesVersion: text.optional().describe("Such as `v1.26.2`. Without a patch, the catalogue's newest."),
    microserviceVersion: text.optional().describe('The release of the catalogue whose charts the services get.'),
    measurements: mapOf(z.string().max(20), measurement, 200)
      .optional()
      .describe('By register index. Default: the signed ones of a new image, and otherwise no change.'),
    fetchMeasurements: z.boolean().optional().describe('Use the signed measurements although the image stays.'),
    provider: z.enum(CLOUDS).optional().describe("Default: what the nodes' provider ids say."),
    region: text.optional().describe("On AWS. Default: the nodes' region."),
    attestationVariant: text.optional().describe("Such as `azure-sev-snp`. Default: the join service's."),
    useMarketplaceImage: z.boolean().optional().describe("Take the image from the cloud's marketplace."),
    infrastructure: infrastructureSchema
      .optional()
      .describe("Terraform's outputs, as in `constellation-state.yaml`. Default: what the Helm releases have stored."),
    allowPartial,
    waitForIdle: z.boolean().optional().describe("Wait for someone else's upgrade to end, rather than refuse."),
    ...carryingOut,
  })
  .refine(
    (input) => !(input.measurements && input.fetchMeasurements),
    'give "measurements" or "fetchMeasurements", not both',
  )
  .refine(
    (input) =>
      input.adopt ||
      input.image ||
      input.kubernetesVersion ||
      input.microserviceVersion ||
      input.measurements ||
      input.fetchMeasurements,
    'give at least one of "image", "kubernetesVersion", "microserviceVersion" and "measurements"',
  );

export const rollbackConstellationSchema = z.strictObject({
  ...runOptions,
  upgrade: runId
    .optional()
    .describe('The upgrade to undo, which may also have been aborted. Default: the newest, if it succeeded.'),
  allowPartial,
  ...carryingOut,
});

export const constellationStatusSchema = z.strictObject({ cluster: clusterName });

const componentSchema = z.strictObject({
  url: z
    .string()
    .regex(/^(https?:\/\/|data:)\S+$/, 'expected an http, https or data URL')
    .describe('Where a node downloads it.'),
  hash: z
    .string()
    .regex(/^sha256:[0-9a-f]{64}$/, 'expected "sha256:" and 64 lower-case hex digits')
    .optional()
    .describe('Of the download. Only a `data:` URL may go without.'),
  installPath: z.string().startsWith('/', 'expected an absolute path').describe('Where a node puts it.'),
  extract: z.boolean().optional().describe('Unpack it into `installPath`.'),
});

const chartSchema = z.strictObject({
  chart: z
    .string()
    .min(1)
    .describe(
      "A chart's folder or .tgz file, relative to the catalogue, with its subcharts inside. A chart version of `0.0.0` becomes the Constellation version.",
    ),
  values: z
    .record(z.string(), z.unknown())
    .optional()
    .describe("Merged over the release's stored values. Maps are merged, and lists are replaced."),
  destructive: z.boolean().optional().describe('Whether it needs consent. Default: only cert-manager does.'),
});

const exactVersion = z.string().regex(/^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$/, 'expected a version such as "v2.7.0"');

export const componentListsSchema = z.record(
  exactVersion,
  z
    .array(componentSchema.refine((each) => each.hash || each.url.startsWith('data:'), 'a download needs a hash'))
    .refine((list) => list.some((each) => each.hash && each.url.includes('kubeadm')), 'the list lacks kubeadm'),
);

export const catalogueSchema = z.strictObject({
  version: z.literal(1, 'expected 1, the only version of this file').describe('The version of this format.'),
  releases: z
    .array(exactVersion)
    .optional()
    .describe(
      'The releases that `pawl constellation catalogue` has put beside this file, each in a folder of its name. They go before the keys below.',
    ),
  kubernetes: componentListsSchema
    .optional()
    .describe(
      "By Kubernetes version: the whole list of components, in upstream's order. The ConfigMap's name is a digest of the hashes in that order.",
    ),
  services: z
    .record(exactVersion, z.partialRecord(z.enum(SERVICES), chartSchema))
    .optional()
    .describe(
      'By Constellation version, then by Helm release: `cilium`, `cert-manager`, `constellation-operators` and `constellation-services`, upgraded in that order. One that is not listed is not touched.',
    ),
});

export type UpgradeConstellationInput = z.output<typeof upgradeConstellationSchema>;
export type RollbackConstellationInput = z.output<typeof rollbackConstellationSchema>;
export type Infrastructure = z.output<typeof infrastructureSchema>;
export type ConstellationStatusInput = z.output<typeof constellationStatusSchema>;
export type Catalogue = z.output<typeof catalogueSchema>;
export type Component = z.output<typeof componentSchema>;

/** The plan's verdict on one thing that was asked for. */
export interface Part extends Partial<Coded>, Advised {
  /** `services` stands for all Helm releases, where they share one verdict. */
  name: 'image' | 'kubernetes' | 'measurements' | 'services' | Service;
  /** `applied`: by this plan, once it is carried out. `leftToUpstream`: the run goes on without it. */
  state: 'applied' | 'alreadyThere' | 'refused' | 'leftToUpstream';
  from?: string;
  to?: string;
  reason?: string;
}

export interface ConstellationDetails {
  era: Era;
  parts: Part[];
  consents: { name: Consent; given: boolean; risk: string }[];
  /** How many nodes there were. */
  nodes: number;
  /** False where no operator replaces nodes. */
  operated: boolean;
  /** A rollout is under way, and this run carries it on. */
  continues: boolean;
  setsFeatureGate: boolean;
  /** The image is v2.14's, which has no konnectivity server for the API server to use. */
  dropsKonnectivity?: boolean;
}

export interface ConstellationUndo {
  /** A release that this run left half upgraded. */
  release?: Service;
  nodeVersion: boolean;
  measurements: boolean;
  featureGate: boolean;
}

export interface ConstellationStatus {
  cluster: string;
  uid: string;
  era: Era;
  /** A node says only which reference it runs, so a version is known for the requested one alone. */
  image: { requested: string; reference: string; running: { reference: string; version?: string; nodes: number }[] };
  kubernetes: { requested: string; apiServer: string; running: { version: string; nodes: number }[] };
  services: { name: string; version: string; revision: number; status: string }[];
  nodes: { upToDate: number; total: number };
  /** What the cluster lacks to be as requested; absent where it is. */
  waitingOn?: string;
}
