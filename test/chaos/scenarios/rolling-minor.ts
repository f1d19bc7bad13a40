import { assertWhole, NEXT_MINORS, resetToMinorsBefore, setUpNextMinors } from '../next-minor.js';
import type { Scenario } from '../scenario.js';

/** The next minor of both providers, with other schemas, webhooks and roles. It rolls by default. */
export default {
  setUp: (lab) => setUpNextMinors(lab),
  prepare: ({ lab }) => resetToMinorsBefore(lab),
  type: 'upgradeProviders',
  input: { providers: NEXT_MINORS, hold: '0s' },
  outcome: 'done',
  mustWrite: [
    /^POST .*customresourcedefinitions\/drainrules/,
    /^PUT .*customresourcedefinitions\/clusters/,
    /^PUT .*validatingwebhookconfigurations/,
    /^DELETE .*capi-old-webhooks/,
    /^PUT .*clusterroles\/capi-manager-role/,
    /^DELETE .*rolebindings\/capi-old-role/,
  ],
  state: assertWhole,
} satisfies Scenario;
