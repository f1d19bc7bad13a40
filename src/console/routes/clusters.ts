/** What is read from the clusters. */
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { refusal } from '../../api/errors.js';
import { readHistorySchema } from '../../api/history.js';
import { parseInput } from '../../api/parse.js';
import { reportClusterSchema } from '../../api/report.js';
import { historyCsv } from '../../terminal/history.js';
import type { ClusterAccess, History } from '../api.js';
import type { Context } from '../context.js';

const reportQuery = reportClusterSchema.pick({ namespace: true, name: true }).strip();
const historyQuery = readHistorySchema.omit({ after: true }).partial();

export function addClusterRoutes(app: FastifyInstance, { runs, accessOf }: Context): void {
  app.get('/api/clusters', async (request): Promise<{ clusters: ClusterAccess[] }> => {
    return { clusters: (await accessOf(request, 'viewer')).clusters };
  });

  app.get<{ Params: { cluster: string } }>('/api/clusters/:cluster/report', async (request) => {
    const { cluster } = request.params;
    (await accessOf(request, 'viewer')).require('viewer', [cluster]);
    return runs.report({ ...parseInput(reportQuery, { ...(request.query as object) }, 'the query'), cluster });
  });

  const history = async (request: FastifyRequest): Promise<History> => {
    const access = await accessOf(request, 'viewer');
    const { cluster: only, ...filter } = parseInput(historyQuery, { ...(request.query as object) }, 'the query');
    if (only) access.require('viewer', [only]);
    return runs.history(only ? [only] : access.clusters.map(({ name }) => name), filter);
  };
  app.get('/api/history', history);
  app.get('/api/history.csv', async (request, reply) => {
    const { runs: entries, faults } = await history(request);
    // A file has no place to say that it is incomplete.
    if (faults.length > 0) throw refusal('history/incomplete', faults.join(' '), 'Fix that, or name one cluster.');
    reply.type('text/csv; charset=utf-8').header('content-disposition', 'attachment; filename="pawl-history.csv"');
    return `${historyCsv(entries).join('\n')}\n`;
  });
}
