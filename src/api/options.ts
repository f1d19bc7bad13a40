import { z } from 'zod';
import { DURATION_PATTERN, durationMs } from './duration.js';
import { GATE_NAME } from './gates.js';
import { LONGEST_DURATION, LONGEST_NAME, LONGEST_STATEMENT } from './limits.js';
import { windowSchema } from './window.js';

/** For the worker's configuration, where one of over a century counts as a century. */
export const anyDuration = z
  .string()
  .max(64, { abort: true })
  .regex(DURATION_PATTERN, 'expected a duration such as "90s", "10m" or "1h30m"');
export const anyTimeout = anyDuration.refine((text) => durationMs(text) >= 1000, 'expected at least "1s"');

export function atMost(schema: z.ZodString, longest: string): z.ZodString {
  return schema.refine((text) => durationMs(text) <= durationMs(longest), `expected at most "${longest}"`);
}

export const duration = atMost(anyDuration, LONGEST_DURATION);
export const timeout = atMost(anyTimeout, LONGEST_DURATION);

/** One of Kubernetes' names, perhaps with a namespace or a check's name before it. */
export const shortText = z.string().min(1).max(600);
export const waivers = z.array(z.string().max(600)).max(500);

/** zod has no limit of its own on a record's keys. */
export function mapOf<Value extends z.ZodType>(key: z.ZodString, value: Value, most: number) {
  return z
    .record(key, value)
    .refine((map) => Object.keys(map).length <= most, `expected at most ${most} keys`)
    .meta({ maxProperties: most });
}

export const clusterName = z.string().min(1).max(253).describe("A name that the worker's configuration resolves.");
export const workloadNamespace = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'expected the name of a namespace');
export const workloadName = z.string().regex(/^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/, 'expected the name of a Cluster');
export const runId = z.string().regex(/^[a-z0-9][a-z0-9-]{0,62}$/, 'expected a run id, as `pawl list` shows it');

export const gateName = z.string().regex(GATE_NAME, 'expected up to 30 lower-case letters, digits and "-"');
export const gateNames = z
  .array(gateName)
  .max(20)
  .refine((names) => new Set(names).size === names.length, 'a gate is named twice')
  .optional();

const statement = z.string().max(LONGEST_STATEMENT);

/** How a run is carried out. Only `gates` is also part of what it asks for, and so makes it a different request. */
export const runOptions = {
  cluster: clusterName,
  planOnly: z.boolean().optional().describe('Plan and report, and change nothing.'),
  requireApproval: z.boolean().optional().describe('Wait for the update `approve` after the plan.'),
  planDigest: z
    .string()
    .min(12)
    .max(64)
    .optional()
    .describe('Refuse any plan but the one with this digest. Its first twelve characters are enough.'),
  waive: waivers.optional().describe('Names of failed checks to pass over. The record keeps them.'),
  onFailure: z
    .enum(['block', 'rollback'])
    .optional()
    .describe('`rollback` rolls back unattended where that is safe. Default: `block`.'),
  supersede: runId.optional().describe("Take over this unfinished run's lock with a new plan."),
  adopt: z
    .strictObject({
      run: runId.describe('The id of the run.'),
      action: z.enum(['resume', 'pause', 'abort', 'rollback']).describe('What to do with it.'),
    })
    .optional()
    .describe('Take over this unfinished run, whose workflow is gone, with its saved plan.'),
  window: windowSchema.optional(),
  gates: z
    .strictObject({
      before: gateNames.describe('Before the first change.'),
      afterControlPlane: gateNames.describe("Between a workload cluster's control plane and its workers, in each hop."),
      afterHop: gateNames.describe('After each hop, the last one too.'),
    })
    .optional()
    .describe("Names of gates in the worker's configuration, which must pass in this order."),
  requestedBy: z
    .string()
    .max(LONGEST_NAME)
    .optional()
    .describe('Who asks, for the record. Without `signed` it is not verified.'),
  reason: z.string().max(500).optional().describe('Why, for the record.'),
  signed: z
    .strictObject({
      request: statement.optional().describe('Says who asks for exactly this input.'),
      wave: z.array(statement).max(40).optional().describe("The approvals of a fleet's wave."),
      part: z
        .array(z.string().max(64))
        .max(64)
        .optional()
        .describe("The plans of that wave, among which this run's is."),
    })
    .optional()
    .describe('Statements that the console has signed. The console, the command line and fleets fill this in.'),
  timeouts: z
    .strictObject({
      step: timeout
        .optional()
        .describe(
          'How long a step is tried without progress before it blocks. Default: 10m; 30m for a workload cluster.',
        ),
      verify: timeout.optional().describe('The same for the verification of providers. Default: 5m.'),
      approval: timeout.optional().describe('How long a plan waits for approval. Default: 24h.'),
      heartbeat: atMost(anyTimeout, '1h')
        .optional()
        .describe('How long a silent worker keeps its step, up to 1h. Default: 10s.'),
      lease: atMost(anyTimeout, '1h')
        .optional()
        .describe('How long a run must be idle before it can be taken over, up to 1h. Default: 15s.'),
    })
    .optional()
    .describe('Each is at least 1s.'),
};

export type RunOptions = z.output<z.ZodObject<typeof runOptions>>;

/** The part of an input that says what is asked for. */
export function requestOf(input: object): Record<string, unknown> {
  // Or a request with a gate would join an open run that has none.
  const isAsked = (key: string) => key === 'gates' || !Object.hasOwn(runOptions, key);
  return Object.fromEntries(Object.entries(input).filter(([key]) => isAsked(key)));
}

export const FULL_KUBERNETES_VERSION =
  /^v?(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,5})(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$/;

export const coreDNSVersion = z
  .string()
  .max(100, { abort: true })
  .regex(/^(kubeadm|v?\d+\.\d+\.\d+([-_][\w.-]+)?)$/, 'expected a tag of CoreDNS such as "v1.12.1", or "kubeadm"');

export const kubernetesVersion = z
  .string()
  .max(100, { abort: true })
  .regex(FULL_KUBERNETES_VERSION, 'expected a full Kubernetes version such as "v1.33.4"')
  .overwrite((text) => (text.startsWith('v') ? text : `v${text}`));

const FNV = { offset: 0xcbf29ce484222325n, prime: 0x100000001b3n };

/** Equal for two inputs that ask the same of the same cluster, so that a repeated command finds its open run. */
export function workflowIdOf(
  type: string,
  input: Pick<RunOptions, 'cluster' | 'supersede' | 'planOnly' | 'planDigest'>,
): string {
  const { cluster, supersede, planOnly, planDigest } = input;
  const request = { ...requestOf(input), supersede, planOnly: planOnly || undefined, planDigest };
  return `pawl/${cluster}/${type}/${labelOf(JSON.stringify(request, withSortedKeys))}`;
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** FNV-1a. Workflow code has no `node:crypto`, and an id is only a label: the lock is in the cluster. */
function labelOf(text: string): string {
  let hash = FNV.offset;
  for (let index = 0; index < text.length; index++) {
    hash = BigInt.asUintN(64, (hash ^ BigInt(text.charCodeAt(index))) * FNV.prime);
  }
  return hash.toString(16).padStart(16, '0');
}
