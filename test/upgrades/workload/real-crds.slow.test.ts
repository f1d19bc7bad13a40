import { onRealCrds } from './real-crds.js';

onRealCrds('v1.14.0', 'v1beta2', 'upgraded-v1.14.0');
