import { onRealCrds } from './real-crds.js';

// upgrade.test.ts covers v1beta2 on the lab's CRDs, so the newer release is among the slow tests.
onRealCrds('v1.10.10', 'v1beta1', 'init-v1.10.10');
