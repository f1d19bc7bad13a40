export { addClusterCommand as addCommands } from './commands/cluster.js';

export const runTypes = ['upgradeWorkloadCluster'];
export const perWorkloadCluster = true;
export const load = () => import('./operations.js');
