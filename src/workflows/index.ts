export * from './constellation.js';
export * from './fleet.js';
export { deliverNotice } from './frame/notices.js';
export * from './providers.js';
export * from './reading.js';
export * from './workload.js';
