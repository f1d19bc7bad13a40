/** Fails on an import that points up the layers, and on a cycle. */
import { cruise, type IForbiddenRuleType } from 'dependency-cruiser';

/** From the top. A part of src/ imports only from those after it. */
const LAYERS = [
  'cli',
  'console',
  'worker',
  'service',
  'workflows',
  'activities',
  'fleet',
  'upgrades',
  'terminal',
  'run',
  'releases',
  'config',
  'kube',
  'lib',
  'api',
];

const pathOf = (layers: string[]) => `^src/(${layers.join('|')})(/|\\.ts$)`;
const KIND = '^src/upgrades/([^/]+)/';

const forbidden: IForbiddenRuleType[] = [
  { name: 'cycle', from: {}, to: { circular: true } },
  { name: 'unresolved', from: {}, to: { couldNotResolve: true } },
  { name: 'outside-the-layers', from: { pathNot: pathOf(LAYERS) }, to: {} },
  {
    name: 'outside-the-layers',
    from: {},
    to: { path: '^(?!node_modules/)', pathNot: pathOf(LAYERS), dependencyTypes: ['local'] },
  },
  ...LAYERS.slice(1).map((layer, index) => ({
    name: 'upward-import',
    from: { path: pathOf([layer]) },
    to: { path: pathOf(LAYERS.slice(0, index + 1)) },
  })),
  { name: 'kind-imports-kind', from: { path: KIND }, to: { path: KIND, pathNot: '^src/upgrades/$1/' } },
  {
    name: 'kind-without-registry',
    comment: 'The flags of `pawl rollback`, `schedule create`, `route` and `mirror` are those of providers.',
    from: {
      pathNot: [
        KIND,
        '^src/upgrades/index',
        '^src/workflows/[^/]+$',
        '^src/cli/commands/(control|schedule|route|mirror)',
      ],
    },
    to: { path: KIND },
  },
  {
    name: 'past-runs',
    comment: 'The command line and the console reach Temporal only through `Runs`, which hands out no client.',
    from: { path: pathOf(['cli', 'console']) },
    to: {
      path: ['^node_modules/@temporalio/', pathOf(['service', 'workflows', 'activities'])],
      pathNot: '^src/service/(runs/index|listen|schedule/request|embedded/state)\\.ts$',
    },
  },
  {
    name: 'temporal-in-domain',
    from: { path: pathOf(LAYERS.slice(LAYERS.indexOf('fleet'))) },
    to: { path: '^node_modules/@temporalio/' },
  },
];

const { output, exitCode } = await cruise(
  ['src'],
  {
    validate: true,
    ruleSet: { forbidden: forbidden.map((rule) => ({ ...rule, severity: 'error' })) },
    outputType: 'err',
    // Type-only imports count too.
    tsPreCompilationDeps: true,
    doNotFollow: { path: 'node_modules' },
  },
  { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'types', 'default'] },
);
console.log(String(output).trim());
process.exitCode = exitCode > 0 ? 1 : 0;
