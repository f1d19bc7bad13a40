export * from './constellation.js';
export * from './fleet.js';
export * from './providers.js';
export * from './reading.js';
export * from './route.js';
export { deliverNotice } from './shell/notices.js';
export * from './workload.js';
