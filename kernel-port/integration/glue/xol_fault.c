// SPDX-License-Identifier: GPL-2.0 OR MIT

static vm_fault_t xol_fault(const struct vm_special_mapping *mapping, struct vm_area_struct *vma,
			    struct vm_fault *fault)
{
	struct xol_area *own = vma->vm_mm->uprobes_state.xol_area;

	if (fault->pgoff >= xol_page_count())
		return VM_FAULT_SIGBUS;
	fault->page = xol_page(own, fault->pgoff);
	if (!fault->page)
		return VM_FAULT_OOM;
	get_page(fault->page);
	return 0;
}
