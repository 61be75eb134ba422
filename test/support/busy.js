/** SQLite's lock is not fair, so a write gives up on a busy neighbour after a second, and its caller asks again. */
export function untilFree(write) {
  return write().catch((error) => (error.cause?.code === 'SQLITE_BUSY' ? untilFree(write) : Promise.reject(error)));
}
