/* oneDNN's thread pools, which are C++ objects. */
#ifndef GRAFT_FRONTENDS_DNNL_THREADPOOL_H
#define GRAFT_FRONTENDS_DNNL_THREADPOOL_H

#include <graft/graft.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `threadpool` is a dnnl::threadpool_interop::threadpool_iface. */
graft_thread_pool threadpool_adapt(void *threadpool);

#ifdef __cplusplus
}
#endif
#endif
