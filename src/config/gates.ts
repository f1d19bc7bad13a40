import { z } from 'zod';
import { durationMs } from '../api/duration.js';
import { anyDuration, anyTimeout, gateName } from '../api/options.js';
import { didYouMean } from '../api/suggest.js';
import { text } from './schema-parts.js';

export const PLACEHOLDERS = ['cluster', 'namespace', 'name', 'version', 'run', 'wave'] as const;
export type Placeholder = (typeof PLACEHOLDERS)[number];

const PLACEHOLDER = /\{\{\s*(\w+)\s*\}\}/g;
/** PromQL's three kinds of string, and its comments, so that a quote in one is not taken for the start of another. */
const PROMQL_TEXT = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#.*/g;

export function placeholdersIn(template: string): string[] {
  return [...template.matchAll(PLACEHOLDER)].map(([, name = '']) => name);
}

export function filled(template: string, textOf: (name: Placeholder) => string): string {
  return template.replace(PLACEHOLDER, (_, name: Placeholder) => textOf(name));
}

const template = text.superRefine((written, context) => {
  for (const name of placeholdersIn(written).filter((each) => !PLACEHOLDERS.includes(each as Placeholder))) {
    const hint = didYouMean(name, PLACEHOLDERS) ?? `These are: ${PLACEHOLDERS.join(', ')}`;
    context.addIssue({ code: 'custom', message: `{{${name}}} is not a placeholder. ${hint}` });
  }
});

const endpoint = {
  url: template
    .regex(/^https?:\/\/[^/?#{}]+([/?]|$)/i, 'expected an http or https URL, with no placeholder in its host')
    .refine((url) => URL.canParse(url), 'expected a URL')
    .optional()
    .describe('Its path and query may hold placeholders, such as `{{cluster}}`.'),
  urlFromEnv: text.optional().describe('Name of the environment variable that holds the URL, where that is a secret.'),
  headersFromEnv: z
    .record(z.string().regex(/^[\w-]+$/, 'expected the name of a header'), text)
    .optional()
    .describe('For each header, such as `Authorization`, the name of the environment variable that holds its value.'),
  interval: anyTimeout.default('10s').describe('How often it is asked.'),
  for: anyDuration.default('0').describe('How long it must pass without a break.'),
};

const hasOneUrl = ({ url, urlFromEnv }: { url?: string; urlFromEnv?: string }) => !url !== !urlFromEnv;

const httpSchema = z
  .strictObject({
    ...endpoint,
    method: z.enum(['GET', 'POST']).default('GET').describe('A `POST` says in JSON what the gate is asked about.'),
  })
  .refine(hasOneUrl, 'give either url or urlFromEnv');

const bound = z.number().optional();

const prometheusSchema = z
  .strictObject({
    ...endpoint,
    query: template
      .refine(
        (query) => placeholdersIn(query.replace(PROMQL_TEXT, (each) => (each[0] === '"' ? '' : each))).length === 0,
        'a placeholder must stand inside double quotes',
      )
      .describe('An instant query in PromQL. Placeholders may stand inside double quotes.'),
    min: bound.describe('Every series must be at least this.'),
    max: bound.describe('Every series must be at most this.'),
    ifEmpty: z.enum(['fail', 'pass']).default('fail').describe('What an answer with no series means.'),
  })
  .refine(hasOneUrl, 'give either url or urlFromEnv')
  .refine(({ min, max }) => min !== undefined || max !== undefined, 'give a threshold: min, max or both')
  .refine(({ min = -Infinity, max = Infinity }) => min <= max, 'min is above max, so nothing can pass');

const jobSchema = z
  .strictObject({
    manifest: text.describe('Path of a YAML file with one Job, which names its namespace.'),
    cluster: text
      .optional()
      .describe(
        "The configured management cluster in which it runs. Default: the run's. A gate after a wave must name one.",
      ),
    inWorkloadCluster: z
      .boolean()
      .optional()
      .describe('Run it inside the workload cluster that is upgraded, with the kubeconfig Secret of that cluster.'),
  })
  .refine((job) => !(job.cluster && job.inWorkloadCluster), 'give only one of cluster and inWorkloadCluster');

const gateSchema = z
  .strictObject({
    job: jobSchema.optional().describe('Passes when this Job completes.'),
    http: httpSchema.optional().describe('Passes on any 2xx answer but 202.'),
    prometheus: prometheusSchema.optional().describe("Passes when a query's answer is within a threshold."),
    timeout: anyTimeout.default('5m').describe('How long it has to pass.'),
  })
  .refine(
    ({ job, http, prometheus }) => [job, http, prometheus].filter(Boolean).length === 1,
    'give exactly one of job, http and prometheus',
  )
  .refine(
    (gate) => durationMs((gate.http ?? gate.prometheus)?.for ?? '0') < durationMs(gate.timeout),
    '"for" must be shorter than the timeout, which is 5m by default',
  );

export const gatesSchema = z.record(gateName, gateSchema);

export type Gate = z.output<typeof gateSchema>;
export type JobGate = z.output<typeof jobSchema>;
export type HttpGate = z.output<typeof httpSchema>;
export type PrometheusGate = z.output<typeof prometheusSchema>;
