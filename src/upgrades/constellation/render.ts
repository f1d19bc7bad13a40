import type { ObjectDiff, Plan } from '../../api/run.js';
import { table } from '../../terminal/output.js';
import { planLines } from '../../terminal/plan.js';
import type { ConstellationDetails, ConstellationStatus } from './input.js';
import { constellationOutline } from './outline.js';

export function constellationPlanLines(plan: Plan<ConstellationDetails>): string[] {
  return planLines(plan, table(constellationOutline(plan).table));
}

export function objectDiffs({ details: { parts } }: Plan<ConstellationDetails>): ObjectDiff[] {
  return parts
    .filter(({ state }) => state === 'applied')
    .map(({ name, from = 'none', to }) => ({ object: name, fields: to ? [`${from} → ${to}`] : [] }));
}

export function statusLines({ image, kubernetes, services, nodes, waitingOn }: ConstellationStatus): string[] {
  const onNodes = (what: string, count: number) => `${what} on ${count} ${count === 1 ? 'node' : 'nodes'}`;
  const images = image.running.map((each) => onNodes(each.version ?? each.reference, each.nodes));
  const kubelets = kubernetes.running.map((each) => onNodes(each.version, each.nodes));
  return [
    ...table([
      ['', 'REQUESTED', 'RUNNING'],
      ['Image', image.requested, images.join(', ')],
      ['Kubernetes', kubernetes.requested, [`${kubernetes.apiServer} on the API server`, ...kubelets].join(', ')],
    ]),
    '',
    ...table([
      ['SERVICE', 'VERSION', 'REVISION', 'STATUS'],
      ...services.map(({ name, version, revision, status }) => [name, version, String(revision), status]),
    ]),
    '',
    `Nodes: ${nodes.upToDate} of ${nodes.total} up to date.`,
    waitingOn ? `Waiting on ${waitingOn}.` : 'The cluster is as requested.',
  ];
}
