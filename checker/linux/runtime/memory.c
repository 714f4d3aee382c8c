// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The allocators, which all take from the checker's heap. */

static void *SHIM(__kmalloc_noprof)(size_t size, gfp_t gfp)
{
	if (gfpflags_allow_blocking(gfp))
		shim_might_sleep();
	shim_forbid(in_nmi(), "calls the allocator in an NMI");
	return size ? shim_alloc(size, !!(gfp & __GFP_ZERO)) : ZERO_SIZE_PTR;
}

static void SHIM(kfree)(const void *p)
{
	shim_forbid(in_nmi(), "frees memory in an NMI");
	if (!ZERO_OR_NULL_PTR(p))
		shim_free(p);
}

#define SHIM_ALLOCATOR(name, size, gfp, ...) \
	static void *SHIM(name)(__VA_ARGS__) { return shim_for___kmalloc_noprof(size, gfp); }
#define SHIM_DEALLOCATOR(name) \
	static void SHIM(name)(const void *p) { shim_for_kfree(p); }

SHIM_ALLOCATOR(__kmalloc_node_noprof, size, gfp, size_t size, gfp_t gfp)
SHIM_ALLOCATOR(__kmalloc_node_track_caller_noprof, size, gfp, size_t size, gfp_t gfp)
#ifdef kvmalloc_node_align
SHIM_ALLOCATOR(__kvmalloc_node_noprof, size, gfp, size_t size, unsigned long align, gfp_t gfp)
#else
SHIM_ALLOCATOR(__kvmalloc_node_noprof, size, gfp, size_t size, gfp_t gfp)
#endif
SHIM_ALLOCATOR(vmalloc_noprof, size, GFP_KERNEL, size_t size)
SHIM_ALLOCATOR(vmalloc_node_noprof, size, GFP_KERNEL, size_t size)
SHIM_ALLOCATOR(vzalloc_noprof, size, GFP_KERNEL | __GFP_ZERO, size_t size)
SHIM_ALLOCATOR(vzalloc_node_noprof, size, GFP_KERNEL | __GFP_ZERO, size_t size)
SHIM_ALLOCATOR(__vmalloc_noprof, size, gfp, size_t size, gfp_t gfp)
SHIM_ALLOCATOR(__vmalloc_node_noprof, size, gfp, size_t size, unsigned long align, gfp_t gfp)
SHIM_ALLOCATOR(alloc_pages_exact_noprof, ALIGN(size, PAGE_SIZE), gfp, size_t size, gfp_t gfp)
SHIM_ALLOCATOR(get_free_pages_noprof, PAGE_SIZE << order, gfp, gfp_t gfp, unsigned int order)
SHIM_ALLOCATOR(get_zeroed_page_noprof, PAGE_SIZE, gfp | __GFP_ZERO, gfp_t gfp)
SHIM_DEALLOCATOR(kfree_sensitive)
SHIM_DEALLOCATOR(kvfree)
SHIM_DEALLOCATOR(vfree)
SHIM_DEALLOCATOR(free_pages)
SHIM_DEALLOCATOR(free_pages_exact)

static void *SHIM(kmemdup_noprof)(const void *from, size_t size, gfp_t gfp)
{
	void *to = shim_for___kmalloc_noprof(size, gfp);

	return to ? memcpy(to, from, size) : NULL;
}

static void *SHIM(pcpu_alloc_noprof)(size_t size, size_t align, bool reserved, gfp_t gfp)
{
	if (gfpflags_allow_blocking(gfp))
		shim_might_sleep();
	return shim_alloc_percpu(size);
}

static void SHIM(free_percpu)(void *p)
{
	shim_free_percpu(p);
}

struct shim_cache {
	size_t size;
	void (*construct)(void *object);
	/* Under SLAB_TYPESAFE_BY_RCU, a freed object is the next one to be handed out. */
	bool reuses;
	u32 lock;
	void *freed;
};

/* The word after an object, which links those that are freed. */
#define shim_cache_link(cache, object)	(*(void **)((object) + (cache)->size))

static void *SHIM(__kmem_cache_create_args)(const char *name, unsigned int size,
					    struct kmem_cache_args *args, slab_flags_t flags)
{
	struct shim_cache *cache = shim_for___kmalloc_noprof(sizeof(*cache), GFP_KERNEL);

	if (cache)
		*cache = (struct shim_cache){
			.size = ALIGN(size, max_t(size_t, args->align, sizeof(void *))),
			.construct = args->ctor,
			.reuses = flags & SLAB_TYPESAFE_BY_RCU,
		};
	return cache;
}

SHIM_DEALLOCATOR(kmem_cache_destroy)

static void *SHIM(kmem_cache_alloc_noprof)(struct shim_cache *cache, gfp_t gfp)
{
	void *object = NULL;
	unsigned long flags;

	if (cache->reuses) {
		might_sleep_if(gfpflags_allow_blocking(gfp));
		local_irq_save(flags);
		shim_lock(&cache->lock);
		object = cache->freed;
		if (object)
			cache->freed = shim_cache_link(cache, object);
		shim_unlock(&cache->lock);
		local_irq_restore(flags);
	}
	if (object)
		return gfp & __GFP_ZERO ? memset(object, 0, cache->size) : object;
	object = shim_for___kmalloc_noprof(cache->size << cache->reuses, gfp);
	if (object && cache->construct)
		cache->construct(object);
	return object;
}

static void *SHIM(kmem_cache_alloc_node_noprof)(struct shim_cache *cache, gfp_t gfp)
{
	return shim_for_kmem_cache_alloc_noprof(cache, gfp);
}

static void *SHIM(kmem_cache_alloc_lru_noprof)(struct shim_cache *cache, void *lru, gfp_t gfp)
{
	return shim_for_kmem_cache_alloc_noprof(cache, gfp);
}

static void SHIM(kmem_cache_free)(struct shim_cache *cache, void *object)
{
	unsigned long flags;

	if (!cache->reuses)
		return shim_free(object);
	local_irq_save(flags);
	shim_lock(&cache->lock);
	shim_cache_link(cache, object) = cache->freed;
	cache->freed = object;
	shim_unlock(&cache->lock);
	local_irq_restore(flags);
}

static int SHIM(memcmp)(const void *a, const void *b, size_t len)
{
	return shim_memcmp(a, b, len);
}
