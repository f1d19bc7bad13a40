import { contender, finisher, firstFormat, heir, lockOf, olderPawl, remover, sleeper, sweeper } from './actors.js';
import { A, ALL, B, type Scenario } from './explore.js';

const past = (run, scope, day = '01') => ({
  ...{ run, type: 'type', scope, outcome: 'done' },
  finishedAt: `2027-01-${day}T00:00:00Z`,
});

function sheet(scope, locks = [], finished = []) {
  const { data, metadata, ...rest } = firstFormat(locks, finished);
  const own = scope !== ALL && { name: `pawl-claims.${scope}`, labels: { 'pawl.dev/idle-since': '1' } };
  return { ...rest, metadata: { ...metadata, ...own }, data: { ...data, format: '2' } };
}

const ROOT = sheet(ALL);
const race = (...actors) => ({ actors, objects: [ROOT], someoneWins: true });
const providers = (options?) => contender('providers', ALL, options);
const workload = (options?) => contender('a', A, options);
const alone = (options?) => contender('alone', B, { alone: true, ...options });
const open = { objects: [ROOT, sheet(A, [lockOf('open', A)])], kept: ['open'] };
const unsplit = {
  objects: [firstFormat([lockOf('open', A)], [past('p', ALL), past('q', A)])],
  kept: ['open', 'p', 'q'],
};

export const PAIRS = {
  'providers and a workload cluster': race(providers(), workload()),
  'the same in a new cluster, and each ends': {
    ...race(providers({ ends: true }), workload({ ends: true })),
    objects: [],
  },
  'two on the providers': race(providers({ ends: true }), contender('second', ALL)),
  'two on one workload cluster': race(workload({ ends: true }), contender('second', A)),
  'one that runs alone, and another': race(alone({ ends: true }), workload()),
  'one that runs alone, and the providers': race(alone(), providers()),
  'a takeover and the worker that it displaces': { ...open, actors: [heir('open', A), sleeper('open', A)] },
  'a successor and the worker that it displaces': {
    ...open,
    actors: [workload({ supersede: 'open' }), sleeper('open', A)],
  },
  'a takeover that splits the root': { ...unsplit, actors: [heir('open', A), sleeper('open', A)] },
  'two that split the root': { ...unsplit, actors: [finisher('open', A), contender('b', B)], someoneWins: true },
  'an older pawl while the root is split': { ...unsplit, actors: [olderPawl('old', B), finisher('open', A)] },
  'an older pawl in a new cluster': { actors: [olderPawl('old', ALL), workload()], someoneWins: true },
  'a sweep of the sheet that is being locked': {
    ...race(sweeper(), workload()),
    objects: [ROOT, sheet(A, [], [past('older', A)]), sheet(B, [], [past('newer', B, '02')])],
    kept: ['newer'],
  },
} satisfies Record<string, Scenario>;

export const TRIPLES: Record<string, Scenario> = {
  'providers and two workload clusters': race(providers(), workload(), contender('b', B)),
  'two on the providers, and a workload cluster': race(providers(), contender('second', ALL), workload({ ends: true })),
  'two attempts on the providers': race(providers(), providers(), workload()),
  'two attempts on a workload cluster': race(providers(), workload(), workload()),
  'a lock that is removed as it is taken': { ...race(providers(), workload(), remover(A)), someoneWins: false },
  'a successor to a lock that is being taken': race(providers(), workload(), contender('next', A, { supersede: 'a' })),
  'a successor on the providers': race(providers(), contender('next', ALL, { supersede: 'providers' }), workload()),
  'one that runs alone, and both others': race(alone(), providers(), workload()),
  'one that runs alone, and is removed': { ...race(alone(), workload(), remover(B)), someoneWins: false },
  'an older pawl, and two that split the root': {
    ...unsplit,
    actors: [olderPawl('old', B), finisher('open', A), heir('open', A)],
  },
  'a takeover, a release and a late write during a split': {
    ...unsplit,
    actors: [heir('open', A), finisher('open', A), sleeper('open', A)],
  },
};
