import { TO_1_14 } from '../../lab/real/releases.js';
import { onRealControllers } from './workload.js';

onRealControllers(`upgraded-${TO_1_14.to}`, TO_1_14.kubernetes.newest);
