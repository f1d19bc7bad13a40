/** Works out a route: it reads each management cluster, searches, and has today's plans say what is in the way. */
import { type Cause, cause, Refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import {
  type Goal,
  type Located,
  MOST_PREVIEWED,
  type Preview,
  type PreviewUpgradesInput,
  type ReadEstateInput,
  type Route,
} from '../../api/route.js';
import type { RunType } from '../../api/run.js';
import { didYouMean } from '../../api/suggest.js';
import { concurrently } from '../../kube/concurrently.js';
import { grouped } from '../../lib/grouped.js';
import { failuresOf } from '../../run/checks.js';
import type { Estate } from '../../run/estate.js';
import { assertKnownWaivers } from '../../run/plan/planning.js';
import { OPERATIONS, operationOf } from '../../upgrades/loaded.js';
import { hasChosen, type Solved, solve } from './estates.js';
import {
  externalNeeds,
  findingsOf,
  type Question,
  questionsOf,
  sideEffects,
  standingNeeds,
  unknownsOf,
} from './needs.js';
import { intoStages } from './stages.js';

/** The same work in this process, or on the worker that serves the cluster. */
export interface Reader {
  estate(input: ReadEstateInput): Promise<Estate>;
  previews(input: PreviewUpgradesInput): Promise<Preview[]>;
  atOnce: number;
}

export async function findRoute(reader: Reader, clusters: string[], goal: Goal): Promise<Route> {
  assertKnownWaivers({ waivable: OPERATIONS.flatMap(({ waivable }) => waivable) }, goal.waive ?? []);
  const { estates, unread } = await readAll(reader, clusters, goal);
  const solved = solve(estates, goal);
  const runs = solved.trips.flatMap((trip) => trip.runs);
  for (const { type, member } of runs) Object.assign(member.upgrade, waiversFor(type, goal));
  const findings = await preview(reader, solved.trips.flatMap(questionsOf), goal);
  const machines = machinesOf(solved);
  const skipping = goal.workersSkipMinors ? solved : solve(estates, { ...goal, workersSkipMinors: true });
  const now = new Date();
  return {
    goal,
    stages: intoStages(runs),
    machines,
    ...(machinesOf(skipping) < machines && { machinesIfWorkersSkipMinors: machinesOf(skipping) }),
    blockers: [...unread, ...solved.blockers],
    needs: distinct([
      ...solved.trips.flatMap(standingNeeds),
      ...solved.trips.flatMap(externalNeeds),
      ...findings.flatMap(({ needs }) => needs),
    ]),
    warnings: distinct([
      ...solved.warnings,
      ...solved.trips.flatMap(sideEffects),
      ...findings.flatMap(({ warnings }) => warnings),
    ]),
    unknowns: solved.trips.flatMap((trip) => unknownsOf(trip, now)),
  };
}

async function readAll(
  reader: Reader,
  clusters: string[],
  { kubernetesVersion, providers, namespace, selector }: Goal,
) {
  const unread: Located[] = [];
  const read = (cluster: string) =>
    reader.estate({ cluster, kubernetesVersion, providers, namespace, selector }).catch((error: unknown) => {
      if (!(error instanceof Refusal) || clusters.length === 1) throw error;
      unread.push(...error.causes.map((each) => ({ ...each, cluster })));
      return [];
    });
  const all = (await concurrently(clusters, read, reader.atOnce)).flat();
  // A worker may know one cluster by two names.
  const estates = [...grouped(all, ({ uid }) => uid).values()].flatMap(([first]) => first ?? []);
  const kinds = [unmanaged(estates), [...unmatched(estates, providers), ...unselected(estates, namespace, selector)]];
  const mistakes = kinds.find(({ length }) => length > 0);
  if (mistakes && unread.length === 0) throw new Refusal(mistakes);
  return { estates, unread };
}

/** Neither the wrong context nor a typing error may pass for a goal that is met. */
function unmanaged(estates: Estate[]): Cause[] {
  if (estates.length === 0)
    return [
      cause(
        'route/nothing-selected',
        'No management cluster is selected.',
        "Check the labels, and the worker's configuration.",
      ),
    ];
  if (estates.some((estate) => estate.providers.length > 0 || hasChosen(estate))) return [];
  const text = say`pawl finds no Cluster API in ${{ clusters: estates.map(({ cluster }) => cluster) }}.`;
  return [cause('route/no-cluster-api', text, 'Check that this is the management cluster.')];
}

function unmatched(estates: Estate[], named: Goal['providers'] = {}): Cause[] {
  const all = estates.flatMap(({ providers }) => providers);
  const names = [...new Set(all.map(({ name }) => name))];
  return Object.keys(named)
    .filter((key) => !all.some(({ name, goal }) => goal && name === key.replace(/.*\//, '')))
    .map((provider) => {
      const text = say`The provider ${{ provider }} is not installed in any of these management clusters.`;
      return cause(
        'provider/not-installed',
        text,
        didYouMean(provider, names) ?? `Installed are: ${names.join(', ')}.`,
      );
    });
}

function unselected(estates: Estate[], namespace?: string, selector?: string): Cause[] {
  if (!(namespace ?? selector) || estates.some(hasChosen)) return [];
  return [cause('route/nothing-selected', 'No workload cluster is selected.', 'Check the namespace and the labels.')];
}

function waiversFor(type: RunType, { waive = [] }: Goal) {
  const own = waive.filter((name) => operationOf(type).waivable.includes(name.replace(/:.+/, '')));
  return own.length > 0 ? { waive: own } : {};
}

async function preview(reader: Reader, questions: Question[], goal: Goal) {
  const previewsOf = (cluster: string, batch: Question[]) => {
    const upgrades = batch.map(({ upgrade: { type, ...input } }) => ({
      type,
      input: { ...input, ...waiversFor(type, goal) },
    }));
    return reader
      .previews({ cluster, upgrades })
      .catch((error: unknown): Preview[] => batch.map(() => ({ checks: failuresOf(error) })));
  };
  const ask = async ([cluster, own]: [string, Question[]]) => {
    const previews: Preview[] = [];
    while (previews.length < own.length)
      previews.push(...(await previewsOf(cluster, own.slice(previews.length, previews.length + MOST_PREVIEWED))));
    return own.map((question, index) => {
      const answer = previews[index] as Preview;
      // The plan has compared the CRDs themselves.
      if (question.run && answer.pointOfNoReturn) question.run.pointOfNoReturn = answer.pointOfNoReturn;
      return findingsOf(question, answer);
    });
  };
  const byCluster = grouped(questions, ({ place }) => place.cluster);
  return (await concurrently(byCluster, ask, reader.atOnce)).flat();
}

function machinesOf({ trips }: Solved): number {
  return trips.reduce((sum, { way }) => sum + way.cost.machines, 0);
}

function distinct(all: Located[]): Located[] {
  const keyOf = ({ cluster, namespace, name, message }: Located) => JSON.stringify([cluster, namespace, name, message]);
  return [...new Map(all.map((each) => [keyOf(each), each])).values()];
}
