// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The allocators, which all take from the checker's heap. */

static gfp_t shim_might_alloc(gfp_t gfp)
{
	shim_forbid(in_nmi(), "calls the allocator in an NMI");
	might_sleep_if(gfpflags_allow_blocking(gfp));
	return gfp;
}

static void *shim_kmalloc(size_t size, gfp_t gfp)
{
	return shim_alloc(size, !!(shim_might_alloc(gfp) & __GFP_ZERO));
}

static void *shim_vmalloc(size_t size, gfp_t gfp)
{
	return shim_kvalloc(size, !!(shim_might_alloc(gfp) & __GFP_ZERO),
			    gfpflags_allow_blocking(gfp));
}

#define SHIM_ALLOCATOR(name, call, ...)	static void *SHIM(name)(__VA_ARGS__) { return call; }
#define SHIM_DEALLOCATOR(name, free) \
	static void SHIM(name)(void *p) \
	{ shim_forbid(in_nmi(), "frees memory in an NMI"); free(p); }

SHIM_ALLOCATOR(__kmalloc_noprof, shim_kmalloc(size, gfp), size_t size, gfp_t gfp)
SHIM_ALLOCATOR(__kmalloc_node_noprof, shim_kmalloc(size, gfp), size_t size, gfp_t gfp)
SHIM_ALLOCATOR(__kmalloc_node_track_caller_noprof, shim_kmalloc(size, gfp), size_t size, gfp_t gfp)
#ifdef kvmalloc_node_align
SHIM_ALLOCATOR(__kvmalloc_node_noprof, shim_vmalloc(size, gfp), size_t size, long align, gfp_t gfp)
#else
SHIM_ALLOCATOR(__kvmalloc_node_noprof, shim_vmalloc(size, gfp), size_t size, gfp_t gfp)
#endif
SHIM_ALLOCATOR(vmalloc_noprof, shim_vmalloc(size, GFP_KERNEL), size_t size)
SHIM_ALLOCATOR(vmalloc_node_noprof, shim_vmalloc(size, GFP_KERNEL), size_t size)
SHIM_ALLOCATOR(vzalloc_noprof, shim_vmalloc(size, GFP_KERNEL | __GFP_ZERO), size_t size)
SHIM_ALLOCATOR(vzalloc_node_noprof, shim_vmalloc(size, GFP_KERNEL | __GFP_ZERO), size_t size)
SHIM_ALLOCATOR(__vmalloc_noprof, shim_vmalloc(size, gfp), size_t size, gfp_t gfp)
SHIM_ALLOCATOR(__vmalloc_node_noprof, shim_vmalloc(size, gfp), size_t size, long align, gfp_t gfp)
SHIM_ALLOCATOR(alloc_pages_exact_noprof, shim_kmalloc(ALIGN(size, PAGE_SIZE), gfp),
	       size_t size, gfp_t gfp)
SHIM_ALLOCATOR(get_free_pages_noprof, shim_kmalloc(PAGE_SIZE << order, gfp), gfp_t gfp, int order)
SHIM_ALLOCATOR(get_zeroed_page_noprof, shim_kmalloc(PAGE_SIZE, gfp | __GFP_ZERO), gfp_t gfp)
SHIM_ALLOCATOR(pcpu_alloc_noprof, (shim_might_alloc(gfp), shim_alloc_percpu(size)),
	       size_t size, size_t align, bool reserved, gfp_t gfp)
SHIM_DEALLOCATOR(kfree, shim_free)
SHIM_DEALLOCATOR(kfree_sensitive, shim_free)
SHIM_DEALLOCATOR(kvfree, shim_kvfree)
SHIM_DEALLOCATOR(vfree, shim_kvfree)
SHIM_DEALLOCATOR(free_pages, shim_free)
SHIM_DEALLOCATOR(free_pages_exact, shim_free)
SHIM_DEALLOCATOR(free_percpu, shim_free_percpu)

static void *SHIM(kmemdup_noprof)(const void *from, size_t size, gfp_t gfp)
{
	void *to = shim_kmalloc(size, gfp);

	return to ? memcpy(to, from, size) : NULL;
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
	struct shim_cache *cache = shim_kmalloc(sizeof(*cache), GFP_KERNEL);

	if (cache)
		*cache = (struct shim_cache){
			.size = ALIGN(size, max_t(size_t, args->align, sizeof(void *))),
			.construct = args->ctor,
			.reuses = flags & SLAB_TYPESAFE_BY_RCU,
		};
	return cache;
}

SHIM_DEALLOCATOR(kmem_cache_destroy, shim_free)

static void *SHIM(kmem_cache_alloc_noprof)(struct shim_cache *cache, gfp_t gfp)
{
	void *object = NULL;
	unsigned long flags;

	if (cache->reuses) {
		shim_might_alloc(gfp);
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
	object = shim_kmalloc(cache->size << cache->reuses, gfp);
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
		return shim_for_kfree(object);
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
