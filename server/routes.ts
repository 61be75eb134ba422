import type { Route } from './route.js';
import { evidenceRoutes } from './routes/evidence.js';
import { gatewayRoutes } from './routes/gateway.js';
import { overviewRoutes } from './routes/overview.js';
import { runRoutes } from './routes/runs.js';
import { trustRoutes } from './routes/trust.js';

/** The whole API. The server and its OpenAPI description are both made from this table. */
export const routes: Route[] = [...runRoutes, ...gatewayRoutes, ...evidenceRoutes, ...trustRoutes, ...overviewRoutes];
