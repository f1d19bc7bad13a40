import { z } from 'zod';
import { filled, type PrometheusGate } from '../../config/gates.js';
import { dig, parseJson } from '../../lib/json.js';
import { urlWith } from '../../lib/text/url.js';
import type { GateContext } from './context.js';
import { call, endpointOf, type Reading, readingOfFault, valueFor } from './endpoint.js';

const SERIES_SHOWN = 5;

const sample = z.tuple([z.number(), z.string()]);
const answerSchema = z.object({
  data: z.discriminatedUnion('resultType', [
    z.object({ resultType: z.literal('scalar'), result: sample }),
    z.object({
      resultType: z.literal('vector'),
      result: z.array(z.object({ metric: z.record(z.string(), z.string()), value: sample })),
    }),
  ]),
});

/** Checks the definition, and gives the way to ask it. */
export function prometheusReader(context: GateContext, gate: PrometheusGate): () => Promise<Reading> {
  const { url, headers } = endpointOf(context, gate);
  const endpoint = { url: urlWith(url, 'api', 'v1', 'query'), headers };
  // JSON's escapes are among PromQL's, so a value cannot leave its string.
  const query = filled(gate.query, (placeholder) => JSON.stringify(valueFor(context, placeholder)).slice(1, -1));
  const body = { type: 'application/x-www-form-urlencoded', text: String(new URLSearchParams({ query })) };
  return () =>
    call(context, endpoint, { method: 'POST', body }, (status, text) => {
      const answer = parseJson(text);
      if (status !== 200) return readingOfFault(endpoint, status, String(dig(answer, 'error') ?? text));
      return judge(gate, query, answer);
    });
}

function judge({ min = -Infinity, max = Infinity, ifEmpty }: PrometheusGate, query: string, answer: unknown): Reading {
  const data = answerSchema.safeParse(answer).data?.data;
  if (!data) {
    const type = dig(answer, 'data', 'resultType');
    const what = type ? `a ${type} that is not plain numbers` : "an answer that is not Prometheus's, or is over 4 MiB";
    return { state: 'failed', says: `${query} gives ${what}; a gate needs an instant vector or a scalar` };
  }
  const doubts = doubtsIn(answer);
  if (doubts.length > 0)
    return { state: 'failing', says: `the answer to ${query} may be incomplete: ${doubts.join('; ')}` };
  const series = data.resultType === 'scalar' ? [{ metric: {}, value: data.result }] : data.result;
  if (series.length === 0 && ifEmpty === 'fail') return { state: 'failing', says: `${query} gives no series` };
  const outside = series.flatMap(({ metric, value: [, text] }) => {
    const value = Number.parseFloat(text.replace('Inf', 'Infinity'));
    if (value >= min && value <= max) return [];
    const fault = value < min ? `below ${min}` : value > max ? `above ${max}` : 'not a number';
    const labels = Object.entries(metric).map(([name, each]) => `${name}=${JSON.stringify(each)}`);
    return `${text}${labels.length > 0 ? ` for {${labels.join(', ')}}` : ''}, which is ${fault}`;
  });
  if (outside.length === 0) return { state: 'passing' };
  const more = outside.length > SERIES_SHOWN ? `; and ${outside.length - SERIES_SHOWN} more` : '';
  return { state: 'failing', says: `${query} gives ${outside.slice(0, SERIES_SHOWN).join('; ')}${more}` };
}

/** A store that is missing still gets HTTP 200: with a warning from Prometheus and Thanos, `isPartial` from VictoriaMetrics. */
function doubtsIn(answer: unknown): string[] {
  const warnings = [dig(answer, 'warnings') ?? []].flat().map(String);
  return [
    ...(dig(answer, 'status') === 'success' ? [] : [String(dig(answer, 'error') ?? 'its status is not success')]),
    ...(dig(answer, 'isPartial') ? ['the server calls it partial'] : []),
    // Servers that have no `infos` put their hints on a query's style here.
    ...warnings.filter((each) => !each.startsWith('PromQL info:')),
  ];
}
