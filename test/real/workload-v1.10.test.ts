import { TO_1_11 } from '../../lab/real/releases.js';
import { onRealControllers } from './workload.js';

onRealControllers(`init-${TO_1_11.from}`, TO_1_11.kubernetes.oldest);
