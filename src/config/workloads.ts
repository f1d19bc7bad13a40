import { z } from 'zod';
import { kubernetesVersion } from '../api/options.js';
import { httpUrl, text } from './schema-parts.js';

const offeredSchema = z.strictObject({
  version: kubernetesVersion.describe('A full version, with its suffix if the distribution has one.'),
  image: text.optional().describe('Its machine image, for the templates that pin one.'),
});

export const workloadsSchema = z.strictObject({
  inspect: z
    .boolean()
    .optional()
    .describe('Lets every plan look inside its workload cluster, with the kubeconfig Secret. Default: false.'),
  versions: z
    .array(offeredSchema)
    .min(1, 'expected at least one version')
    .refine((list) => new Set(list.map(({ version }) => version)).size === list.length, 'a version is listed twice')
    .optional()
    .describe('The Kubernetes versions that `v1.33`, `latest-patch`, `next-minor` and the hops between resolve to.'),
  releaseMarkers: httpUrl
    .optional()
    .describe('Where `stable-1.33.txt` is, for use without `versions`. Default: `https://dl.k8s.io/release`.'),
});

export type WorkloadsConfig = z.output<typeof workloadsSchema>;
export type OfferedVersion = z.output<typeof offeredSchema>;
