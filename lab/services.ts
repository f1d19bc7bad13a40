import type { KubeObject } from '../src/kube/objects.js';
import { SERVICE } from '../src/kube/types.js';
import type { Pod, World } from './stand-ins/world.js';
import type { Informer } from './watch.js';

interface Service extends KubeObject {
  spec: {
    clusterIP?: string;
    selector?: Record<string, string>;
    ports?: { port: number; targetPort?: number | string }[];
  };
}

export interface Backend {
  service: Service;
  pod: Pod;
  port: number;
}

/** Stands in for kube-proxy: finds the Ready pod behind a Service's address. */
export class Services {
  private readonly services: Informer<Service>;

  constructor(private readonly world: World) {
    this.services = world.watch<Service>(SERVICE);
  }

  /** `address` is `clusterIP:port`. */
  backendOf(address: string): Backend | undefined {
    const [ip, wanted] = address.split(':');
    const service = this.services.list().find(({ spec }) => spec.clusterIP === ip);
    const target = service?.spec.ports?.find((each) => each.port === Number(wanted))?.targetPort;
    if (!service?.spec.selector || target === undefined) return undefined;
    for (const pod of this.world.servingPods(service.spec.selector, service.metadata.namespace)) {
      const port = portOf(pod, target);
      if (port) return { service, pod, port };
    }
    return undefined;
  }
}

export function portOf({ spec }: Pod, port: number | string): number | undefined {
  if (typeof port === 'number') return port;
  return spec.containers.flatMap(({ ports = [] }) => ports).find(({ name }) => name === port)?.containerPort;
}
