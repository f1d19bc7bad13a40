import { CORES } from './support.js';
import { testEveryRouteFrom } from './witnesses.js';

testEveryRouteFrom(CORES.slice(0, -5));
